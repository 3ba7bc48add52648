#include "advice/fit.h"

namespace gpuprep {

GpuTarget gpu_target_of(const Machine& host) {
  GpuTarget target{host.cuda.version, {}};
  for (const RuntimeDevice& device : host.cuda.devices) {
    if (device.capability) add_once(target.cards, *device.capability);
  }
  for (const Gpu& gpu : host.cuda.devices.empty() ? host.gpus : std::vector<Gpu>()) {
    if (gpu.capability) add_once(target.cards, *gpu.capability);
  }
  return target;
}

bool has_wheel(const Release& release, const WheelPlatform& platform) {
  if (!has(release.cpus, platform.cpu) || (platform.glibc && platform.glibc < release.glibc)) return false;
  const auto python = platform.python();
  if (!python) return true;
  const bool stable_abi = has(release.abis, "abi3") && !platform.abi.ends_with('t');
  const auto range = Requirement::parse("python" + release.python);
  return (release.abis.empty() || stable_abi || has(release.abis, platform.abi)) && range &&
         range->allows(python->str());
}

std::vector<Requirement> needs_on(const Release& release, const WheelPlatform& platform) {
  Strings texts = release.requirements;
  append(texts, release.adds);
  return active_requirements(parse_each(texts), platform);
}

const PackageData& data_of(const std::string& distribution, const Knowledge& knowledge) {
  const PackageData* framework = knowledge.framework_in(distribution);
  return framework != nullptr ? *framework : knowledge.package(distribution);
}

Build build_of(const std::string& distribution, const Release& release, const Knowledge& knowledge) {
  Build build;
  build.data = &data_of(distribution, knowledge);
  build.name = build.data->is_framework ? build.data->name : distribution;
  build.title = build.data->title.empty() ? distribution : build.data->title;
  build.package = distribution;
  build.version = release.version;
  build.kind = release.cuda.empty() ? BuildKind::cpu : BuildKind::cuda;
  if (release.cuda.size() == 1) build.cuda = release.cuda.front();
  for (const auto& set : rows_for(build, build.data->rows().quirks)) set(build.quirks);
  build.architectures = release.architectures;
  if (build.architectures.empty()) build.architectures = rows_for(build, build.data->rows().architectures);
  return build;
}

CardFit card_fit(const Build& build, const GpuTarget& target, const NvidiaData& nvidia) {
  const Quirks& quirks = build.quirks;
  if (build.cuda && target.driver_cuda && target.driver_cuda->part(0) < build.cuda->part(0)) return CardFit::none;
  CardFit fit = CardFit::ready;
  for (const Version& card : target.cards) {
    if (card < quirks.least_capability || (quirks.most_capability && card > quirks.most_capability) ||
        (build.cuda && card < nvidia.release(build.cuda->part(0)).least_capability))
      return CardFit::none;
    const CardCode code = code_for(card, build.architectures);
    if (code == CardCode::cubin || (code == CardCode::ptx && quirks.compiles_for_card)) continue;
    const auto reported = rows_for(build, build.data->rows().reported);
    const auto on_this_card = [&](const ReportedFault& fault) { return fault.capability.contains(card); };
    const auto needs_later_cuda = [&](const auto& first) {
      return build.cuda && card >= first.first && build.cuda < first.second;
    };
    if (code == CardCode::none || (build.cuda && target.driver_cuda && target.driver_cuda < build.cuda->release()) ||
        std::any_of(reported.begin(), reported.end(), on_this_card) ||
        std::any_of(nvidia.least_ptxas.begin(), nvidia.least_ptxas.end(), needs_later_cuda))
      return CardFit::none;
    fit = CardFit::compiled_by_driver;
  }
  return fit;
}

bool suits_parents_cuda(const Build& extension, const std::vector<Version>& built_for,
                        const std::optional<Version>& parent) {
  if (built_for.empty()) return !parent || !extension.data->has_kernels;
  if (!parent) return built_for.size() > 1;
  const bool minor = built_for.size() > 1 || extension.quirks.same_cuda_parts > 1;
  return std::any_of(built_for.begin(), built_for.end(), [&](const Version& cuda) {
    return minor && cuda.size() > 1 ? cuda.release() == parent->release() : cuda.part(0) == parent->part(0);
  });
}

}  // namespace gpuprep
