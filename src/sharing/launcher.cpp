#include "sharing/launcher.h"

#include "knowledge/clusters.h"
#include "sharing/hostlist.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

Result<int> launcher_number(const Environment& environment, std::string_view name) {
  const auto text = environment.get(name);
  if (!text) return fail("the launcher has not set {}", name);
  const auto number = parse_integer<int>(*text);
  if (number.value_or(-1) < 0) return fail("{} is `{}`, which is not a number", name, text->substr(0, 40));
  return *number;
}

/// A batch script and the shell of `salloc` have a task's variables without being one. Slurm numbers such steps from
/// the top of the 32-bit range.
bool in_slurm_step(const Environment& environment) {
  return parse_integer<int>(environment.text("SLURM_STEP_ID")) && environment.get("SLURM_LOCALID");
}

/// Whether a launcher's variables were set by `srun`, which stands in for it.
bool is_played_by_srun(const Environment& environment, const RankLauncher& launcher) {
  if (!launcher.srun_step || !in_slurm_step(environment)) return false;
  const auto step = environment.get(*launcher.srun_step);
  return step ? step == environment.text("SLURM_JOB_ID") + "." + environment.text("SLURM_STEP_ID")
              : !environment.get(launcher.count);
}

/// The launcher, other than `srun`, that started this process.
const RankLauncher* other_launcher(const Environment& environment) {
  for (const RankLauncher& launcher : cluster_data().launchers) {
    if (environment.get(launcher.index) && !is_played_by_srun(environment, launcher)) return &launcher;
  }
  return nullptr;
}

Result<LocalRank> rank_from_table(const Environment& environment, const RankLauncher& launcher) {
  const auto index = launcher_number(environment, launcher.index);
  if (!index) return failure_of(index);
  LocalRank rank{*index, std::nullopt, launcher.name, false, launcher.resource_sets};
  if (environment.get(launcher.count) && (!launcher.nodes || environment.get(*launcher.nodes) == "1")) {
    const auto count = launcher_number(environment, launcher.count);
    if (!count) return failure_of(count);
    if (*index >= *count) return fail("{} is {}, but {} is only {}", launcher.index, *index, launcher.count, *count);
    rank.count = *count;
  }
  return rank;
}

/// All of a step but its hosts' names.
Result<SlurmStep> slurm_layout(const Environment& environment) {
  const auto index = launcher_number(environment, "SLURM_LOCALID");
  const auto node = launcher_number(environment, "SLURM_NODEID");
  const auto tasks = expand_task_counts(environment.text("SLURM_STEP_TASKS_PER_NODE"));
  if (!index) return failure_of(index);
  if (!node) return failure_of(node);
  if (!tasks) return fail("cannot read SLURM_STEP_TASKS_PER_NODE: {}", tasks.error().message);
  const auto here = static_cast<size_t>(*node);
  if (here >= tasks->size() || *index >= (*tasks)[here]) {
    return fail("SLURM_STEP_TASKS_PER_NODE has no task {} on node {}", *index, here);
  }
  const auto id = [&](std::string_view name) { return parse_integer<uint32_t>(environment.text(name)).value_or(0); };
  return SlurmStep{id("SLURM_JOB_ID"), id("SLURM_STEP_ID"), {}, *tasks, here, *index};
}

}  // namespace

bool under_torchrun(const Environment& environment) {
  return environment.get("LOCAL_RANK") &&
         (environment.get("TORCHELASTIC_RUN_ID") || environment.get("LOCAL_WORLD_SIZE"));
}

Result<std::optional<LocalRank>> observe_rank(const Environment& environment) {
  if (const RankLauncher* launcher = other_launcher(environment)) return rank_from_table(environment, *launcher);
  if (!in_slurm_step(environment)) return std::nullopt;
  const auto step = slurm_layout(environment);
  if (!step) return failure_of(step);
  // --gpus-per-task and --gpu-bind leave a task fewer GPUs than the step has on the node.
  const auto mask = granting_mask(environment);
  const bool bound = mask && words(*mask, ",").size() < parse_integer<size_t>(environment.text("SLURM_GPUS_ON_NODE"));
  return LocalRank{step->local_index, step->tasks[step->node], "Slurm", bound};
}

std::optional<SlurmGrant> observe_slurm_grant(const Environment& environment) {
  SlurmGrant grant{environment.text("SLURM_JOB_ID"), 0, {}};
  if (grant.job.empty()) return std::nullopt;
  const Strings& details = scheduler_of(environment)->details;
  const auto is_set = [&](const std::string& name) { return environment.get(name).has_value(); };
  if (std::none_of(details.begin(), details.end(), is_set)) return std::nullopt;
  // A step that asked for none of its job's GPUs still inherits SLURM_JOB_GPUS.
  const Strings ids = words(environment.text(in_slurm_step(environment) ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS"), ",");
  for (const std::string& id : ids) {
    if (const auto number = parse_integer<int>(id)) grant.numbers.push_back(*number);
  }
  grant.count = std::max(ids.size(), parse_integer<size_t>(environment.text("SLURM_GPUS_ON_NODE")).value_or(0));
  return grant;
}

Result<SlurmStep> observe_slurm_step(const Environment& environment) {
  if (!in_slurm_step(environment)) return fail("this is not a task of a Slurm step: start it with `srun`");
  if (const RankLauncher* launcher = other_launcher(environment))
    return fail("{} started this task: start it with `srun`", launcher->name);
  auto step = slurm_layout(environment);
  if (!step) return step;
  auto hosts = expand_hostlist(environment.text("SLURM_STEP_NODELIST"));
  if (!hosts) return fail("cannot read SLURM_STEP_NODELIST: {}", hosts.error().message);
  if (hosts->size() != step->tasks.size()) {
    return fail("SLURM_STEP_NODELIST names {}, and SLURM_STEP_TASKS_PER_NODE {}", counted(hosts->size(), "node"),
                step->tasks.size());
  }
  step->hosts = std::move(*hosts);
  return step;
}

}  // namespace gpuprep
