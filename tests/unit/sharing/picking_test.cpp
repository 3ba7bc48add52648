#include "sharing/picking.h"

#include <gmock/gmock.h>

#include "sharing/options.h"
#include "sharing/ranks.h"

namespace gpuprep {
namespace {

using testing::ElementsAre;

Gpu card_in_use(std::optional<std::vector<GpuProcess>> processes, uint64_t used_bytes) {
  Gpu gpu;
  gpu.memory_total_bytes = 40 * gibibyte;
  gpu.memory_used_bytes = used_bytes;
  gpu.processes = std::move(processes);
  return gpu;
}

GpuProcess gpu_process(int pid, std::optional<uint64_t> bytes, bool graphics = false) {
  return {pid, graphics, bytes, {}};
}

GivenDevices forty_gibibyte_cards(int count) {
  GivenDevices devices;
  for (int i = 0; i < count; ++i) devices.push_back({GpuIndex{i}, {}, "A100", 40 * gibibyte, {}, {}});
  return devices;
}

TEST(Use, ComputeProcessesCountFromTheStatedAmount) {
  const auto busy = [](uint64_t bytes) {
    return use_of(card_in_use({{gpu_process(1, bytes), gpu_process(2, 128 * mebibyte)}}, 0), {}).busy;
  };
  EXPECT_FALSE(busy(127 * mebibyte));
  EXPECT_TRUE(busy(128 * mebibyte));
}

TEST(Use, GraphicsAndTheCallerDoNotCount) {
  const Gpu gpu = card_in_use({{gpu_process(1, 3 * gibibyte, true), gpu_process(7, gibibyte)}}, 4 * gibibyte);
  EXPECT_FALSE(use_of(gpu, {}, 7).busy);
  EXPECT_TRUE(use_of(gpu, {}, 8).busy);
}

TEST(Use, MemoryThatNoListedProcessExplainsCounts) {
  EXPECT_TRUE(use_of(card_in_use(std::vector<GpuProcess>(), 20 * gibibyte), {}).busy);
  EXPECT_TRUE(use_of(card_in_use(std::nullopt, 20 * gibibyte), {}).busy);
  EXPECT_FALSE(use_of(card_in_use(std::vector<GpuProcess>(), 600 * mebibyte), {}).busy);
  EXPECT_TRUE(use_of(card_in_use({{gpu_process(1, std::nullopt)}}, 0), {}).busy);
}

TEST(Use, AHoldersOwnProcessesLieInsideItsShare) {
  PickCandidate candidate{{}, nullptr, 40 * gibibyte, 20 * gibibyte, {{20 * gibibyte, 0}}};
  candidate.use.bytes = 18 * gibibyte;
  EXPECT_FALSE(candidate.has_room());
  candidate.holdings[0].used_bytes = 18 * gibibyte;
  EXPECT_TRUE(candidate.has_room());
  candidate.holdings[0].used_bytes = candidate.use.bytes = 21 * gibibyte;
  EXPECT_FALSE(candidate.has_room());
}

TEST(Portion, SharesThatAddUpToTheWholeFit) {
  const uint64_t total = 40 * gibibyte - 3 * mebibyte + 5;
  for (const int parts : {1, 2, 4, 5, 8}) EXPECT_LE(*(Portion{{}, 100.0 / parts}.of(total)) * parts, total);
  EXPECT_FALSE((Portion{{}, 50}.of(std::nullopt)));
}

TEST(Ranks, FewerThanGpusGetEqualBlocks) {
  const GivenDevices block = devices_for_rank(forty_gibibyte_cards(8), {2, 3, ""});
  ASSERT_EQ(block.size(), 2U);
  EXPECT_EQ(block[0].index, GpuIndex{4});
  EXPECT_EQ(block[1].index, GpuIndex{5});
  EXPECT_FALSE(block[0].share_bytes);
}

TEST(Ranks, NoGpuIsEverOversubscribed) {
  for (int gpus = 1; gpus <= 8; ++gpus) {
    for (int ranks = 1; ranks <= 20; ++ranks) {
      std::map<GpuIndex, uint64_t> given;
      for (int rank = 0; rank < ranks; ++rank) {
        const GivenDevices part = devices_for_rank(forty_gibibyte_cards(gpus), {rank, ranks, ""});
        ASSERT_FALSE(part.empty());
        for (const GivenDevice& device : part) given[device.index] += device.share_bytes.value_or(40 * gibibyte);
      }
      for (const auto& [index, bytes] : given) EXPECT_LE(bytes, (ranks > gpus ? 36 : 40) * gibibyte);
    }
  }
}

TEST(TfConfig, NumbersWorkersHostByHost) {
  EXPECT_EQ(tf_config_change({1, 0, {"b", "a"}, {2, 1}, 1, 0}, 2000)->value,
            R"({"cluster":{"worker":["b:2000","b:2001","a:2002"]},"task":{"type":"worker","index":2}})");
  EXPECT_TRUE(tf_config_change({1, 0, {"a"}, {2}, 0, 0}, 65534));
  EXPECT_FALSE(tf_config_change({1, 0, {"a"}, {2}, 0, 0}, 65535));
  EXPECT_FALSE(tf_config_change({1, 0, {"a\""}, {1}, 0, 0}, 2000));
}

TEST(TfConfig, JobsAndStepsThatShareANodeGetOtherPorts) {
  const auto text = [](uint32_t job, uint32_t step) { return tf_config_change({job, step, {"a"}, {1}}, {})->value; };
  EXPECT_NE(text(1, 0), text(2, 0));
  EXPECT_NE(text(1, 0), text(1, 1));
}

TEST(Picking, IsAllOrNothing) {
  std::vector<PickCandidate> candidates(3);
  candidates[1].holdings.emplace_back();
  EXPECT_THAT(pick_devices(candidates, 2), ElementsAre(0, 2));
  EXPECT_THAT(pick_devices(candidates, 3), ElementsAre());
}

}  // namespace
}  // namespace gpuprep
