#include "sharing/launcher.h"

#include <gmock/gmock.h>

#include "knowledge/clusters.h"
#include "sharing/hostlist.h"

namespace gpuprep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Environment launcher_variables(const std::string& text) { return Environment(words(text)); }

std::string rank_under(const std::string& variables) {
  const auto found = observe_rank(launcher_variables(variables));
  if (!found) return found.error().message;
  if (!*found) return "none";
  const LocalRank& rank = **found;
  return formatted("{} {}/{}{}", rank.launcher, rank.index, rank.count.value_or(0), rank.bound ? " bound" : "");
}

const std::string slurm_task = "SLURM_STEP_ID=0 SLURM_LOCALID=1 SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=4(x2),3 ";

TEST(Hostlist, ExpandsRangesInOrderAndKeepsTheirWidth) {
  EXPECT_THAT(*expand_hostlist("z,a[08-10,7],b[1-2]c[3-4]x"),
              ElementsAre("z", "a08", "a09", "a10", "a7", "b1c3x", "b1c4x", "b2c3x", "b2c4x"));
  EXPECT_THAT(*expand_hostlist("n[9-10]"), ElementsAre("n9", "n10"));
  EXPECT_THAT(*expand_hostlist("n[4294967295]"), ElementsAre("n4294967295"));
}

TEST(Hostlist, RefusesWhatIsMalformed) {
  for (const char* text : {"", "a,", ",a", "a[", "a]", "a[]", "a[2-1]", "a[1-2-3]", "a[[1]]", "a[x]", "a[-1]"}) {
    EXPECT_FALSE(expand_hostlist(text)) << text;
  }
}

TEST(Hostlist, RefusesWhatPassesItsLimits) {
  EXPECT_EQ(expand_hostlist("n[1-100000]")->size(), 100000U);
  for (const char* text : {"n[0-100000]", "n[1-100000],m", "n[0-4294967295]", "a[1-1000]b[1-1000]"}) {
    EXPECT_THAT(expand_hostlist(text).error().message, HasSubstr("more than 100000")) << text;
  }
  EXPECT_THAT(expand_hostlist(std::string(255, 'a') + "[1]").error().message, HasSubstr("longer than 255"));
  EXPECT_THAT(expand_task_counts("1(x99999999999)").error().message, HasSubstr("more than 100000"));
}

TEST(Hostlist, CompressesRunsAndExpandsBack) {
  const Strings entries = compress_hostlist({"n10", "n9", "n8", "login", "g01", "g02", "g04", "n9"});
  EXPECT_THAT(entries, ElementsAre("g[01-02]", "g04", "login", "n[8-10]"));
  EXPECT_THAT(*expand_hostlist(join(entries, ",")), ElementsAre("g01", "g02", "g04", "login", "n8", "n9", "n10"));
}

TEST(Hostlist, ReadsTaskCounts) {
  EXPECT_THAT(*expand_task_counts("2(x3),1"), ElementsAre(2, 2, 2, 1));
  for (const char* text : {"", "2(x", "2(x)", "2(x0)", "(x2)", "2(x3", "-1"})
    EXPECT_FALSE(expand_task_counts(text)) << text;
}

TEST(Launcher, EachOneGivesItsLocalRank) {
  EXPECT_EQ(rank_under(slurm_task), "Slurm 1/3");
  EXPECT_EQ(rank_under("OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=2"), "Open MPI 1/2");
  EXPECT_EQ(rank_under("MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2"), "MPICH 1/2");
  EXPECT_EQ(rank_under("MV2_COMM_WORLD_LOCAL_RANK=1 MV2_COMM_WORLD_LOCAL_SIZE=2"), "MVAPICH2 1/2");
  EXPECT_EQ(rank_under("PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=2"), "PALS 1/2");
  EXPECT_EQ(rank_under("JSM_NAMESPACE_LOCAL_RANK=1 JSM_NAMESPACE_LOCAL_SIZE=2"), "jsrun 1/2");
  EXPECT_EQ(rank_under("FLUX_TASK_LOCAL_ID=1 FLUX_JOB_SIZE=4 FLUX_JOB_NNODES=1"), "Flux 1/4");
  EXPECT_EQ(rank_under("FLUX_TASK_LOCAL_ID=1 FLUX_JOB_SIZE=4 FLUX_JOB_NNODES=2"), "Flux 1/0");
}

TEST(Launcher, TheBuiltInRowsAreSound) {
  const auto data = read_cluster_data();
  ASSERT_TRUE(data) << data.error().message;
  EXPECT_EQ(data->schedulers.front().job, "SLURM_JOB_ID") << "the grant is read from the first that a job has";
}

TEST(Launcher, SrunOnACrayIsNotPals) {
  const std::string task = slurm_task + "SLURM_JOB_ID=7 SLURM_STEP_NODELIST=n[1-3] PALS_LOCAL_RANKID=1 ";
  EXPECT_EQ(rank_under(task), "Slurm 1/3");
  EXPECT_EQ(rank_under(task + "PALS_APID=7.0"), "Slurm 1/3");
  EXPECT_TRUE(observe_slurm_step(launcher_variables(task + "PALS_APID=7.0")));
  EXPECT_EQ(rank_under(task + "PALS_APID=5e1f PALS_LOCAL_SIZE=2"), "PALS 1/2");
}

TEST(Launcher, MpiInsideSlurmWins) {
  EXPECT_EQ(rank_under(slurm_task + "OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=8"), "Open MPI 0/8");
}

TEST(Launcher, ABatchScriptOrInteractiveShellIsNoRank) {
  EXPECT_EQ(rank_under("SLURM_JOB_ID=1 SLURM_LOCALID=0 SLURM_NODEID=0"), "none");
  EXPECT_EQ(rank_under("SLURM_STEP_ID=4294967290 " + slurm_task), "none");
}

TEST(Launcher, AMaskShorterThanTheStepsGrantIsBound) {
  EXPECT_EQ(rank_under(slurm_task + "SLURM_GPUS_ON_NODE=3 CUDA_VISIBLE_DEVICES=1"), "Slurm 1/3 bound");
  EXPECT_EQ(rank_under(slurm_task + "SLURM_GPUS_ON_NODE=2 CUDA_VISIBLE_DEVICES=0,1"), "Slurm 1/3");
}

TEST(Launcher, ContradictionsAreNamed) {
  EXPECT_EQ(rank_under("MPI_LOCALRANKID=2 MPI_LOCALNRANKS=2"), "MPI_LOCALRANKID is 2, but MPI_LOCALNRANKS is only 2");
  EXPECT_EQ(rank_under("MPI_LOCALRANKID=x"), "MPI_LOCALRANKID is `x`, which is not a number");
  EXPECT_THAT(rank_under("SLURM_NODEID=3 " + slurm_task), HasSubstr("no task 1 on node 3"));
  EXPECT_THAT(observe_slurm_step(launcher_variables(slurm_task + "SLURM_STEP_NODELIST=n[1-2]")).error().message,
              HasSubstr("names 2 nodes"));
}

TEST(Launcher, AStepDoesNotInheritItsJobsGrant) {
  EXPECT_EQ(observe_slurm_grant(launcher_variables("SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3"))->count, 2U);
  EXPECT_EQ(observe_slurm_grant(launcher_variables(slurm_task + "SLURM_JOB_ID=1 SLURM_JOB_GPUS=2,3"))->count, 0U);
  EXPECT_FALSE(observe_slurm_grant(Environment()));
}

}  // namespace
}  // namespace gpuprep
