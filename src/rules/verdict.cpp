#include "rules/verdict.h"

namespace gpuprep {
namespace {

/// The devices that a component lists, and those of them that it can compute on.
struct DeviceUse {
  std::vector<Uuid> listed;
  std::vector<Uuid> usable;
};

DeviceUse use_of(const std::vector<Uuid>& devices, const Effects& effects) {
  DeviceUse use;
  for (const Uuid& device : devices) {
    const auto loses = [&](Loss lost) {
      return std::any_of(effects.begin(), effects.end(),
                         [&](const Effect& one) { return one.device == device && one.lost == lost; });
    };
    if (loses(Loss::gpu)) continue;
    use.listed.push_back(device);
    if (!loses(Loss::everything)) use.usable.push_back(device);
  }
  return use;
}

/// Programs compute on the first device that they list, unless they are told otherwise.
Effects effects_of_devices(const DeviceUse& use) {
  if (use.listed.empty()) return {{Step::starting_runtime, Loss::gpu}};
  return has(use.usable, use.listed.front()) ? Effects() : Effects{{Step::computing, Loss::everything}};
}

/// Of two effects at one step, the graver comes first.
bool comes_before(const Effect& one, const Effect& other) {
  return one.step != other.step ? one.step < other.step : one.lost > other.lost;
}

/// A trial refutes a prediction only by passing the last step at which that has a failure.
Stage doubtful_stage_of(const Effects& effects) {
  const auto fails_at = [&](Step step) {
    return std::any_of(effects.begin(), effects.end(),
                       [&](const Effect& one) { return one.step == step && one.lost == Loss::everything; });
  };
  return fails_at(Step::computing) ? Stage::computing : Stage::listing;
}

Verdict verdict_after(const Effect& effect, const Situation& situation) {
  if (effect.lost == Loss::everything) return Verdict::fails;
  if (effect.lost == Loss::unknown || !situation.has_cpu_path) return Verdict::unknown;
  return *situation.has_cpu_path ? Verdict::cpu : Verdict::fails;
}

/// The points that are judged, and have no evidence.
std::vector<Point> open_points(const Assessment& assessment, const Situation& situation) {
  std::vector<Point> open(all_points.begin(), all_points.end());
  std::erase_if(open,
                [&](Point point) { return assessment.evidence.contains(point) || situation.unjudged.contains(point); });
  return open;
}

/// How many GPUs a component says that it has when `effect` has struck.
std::optional<int> count_after(const Effect& effect, std::optional<int> listed, const Situation& situation) {
  if (effect.lost == Loss::unknown || effect.step == Step::asking_driver) return std::nullopt;
  if (effect.step == Step::importing) return 0;
  if (!listed) return std::nullopt;
  return situation.stated_count.value_or(effect.step == Step::computing ? *listed : 0);
}

}  // namespace

Outcome fold(const Assessment& assessment, const Situation& situation) {
  Outcome outcome;
  Effects effects = assessment.all_effects();
  const DeviceUse use = use_of(situation.devices.value_or(std::vector<Uuid>()), effects);
  const auto listed = situation.devices ? std::optional(static_cast<int>(use.listed.size())) : std::nullopt;
  std::erase_if(effects, [](const Effect& effect) { return effect.device.has_value(); });
  if (effects.empty()) outcome.usable = use.usable;
  if (situation.devices) append(effects, effects_of_devices(use));
  outcome.doubtful_stage = doubtful_stage_of(effects);

  const auto first = std::min_element(effects.begin(), effects.end(), comes_before);
  outcome.rests_on_import = first != effects.end() && first->step == Step::importing && first->lost != Loss::gpu;
  const Outcome* parent = situation.parent;
  if (!outcome.rests_on_import && parent != nullptr && !parent->is_unobstructed()) {
    outcome.verdict = parent->verdict;
    outcome.gpu_count = parent->gpu_count;
    outcome.usable.clear();
  } else if (first != effects.end()) {
    outcome.verdict = verdict_after(*first, situation);
    outcome.gpu_count = count_after(*first, listed, situation);
  } else {
    outcome.open_points = open_points(assessment, situation);
    if (outcome.open_points.empty() && parent != nullptr) outcome.open_points = parent->open_points;
    if (outcome.open_points.empty()) outcome.verdict = Verdict::gpu;
    // It lists its devices before it needs code for them.
    const bool lists_them = outcome.open_points.empty() || outcome.open_points == std::vector{Point::code};
    if (listed && lists_them) outcome.gpu_count = situation.stated_count.value_or(*listed);
  }
  return outcome;
}

}  // namespace gpuprep
