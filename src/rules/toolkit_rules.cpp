// Which vendor's rules hold for a build, and a build for one vendor on the other's cards.
#include "rules/rules.h"

namespace gpuprep {

const ToolkitRules& rules_for(const Build& build) { return build.vendor() == Vendor::amd ? rocm_rules : cuda_rules; }

Findings wrong_vendor_findings(const Build& build, const Report& report) {
  const auto vendor = build.vendor();
  if (!vendor || vendor == report.vendor || report.scope == Scope::build_only || !gpu_matters(report) ||
      !report.host.runtime_of(*vendor).devices.empty() || (has_gpu(report.host, *vendor) && vendor == Vendor::amd))
    return {};
  const auto engines = report.engines();
  const bool another_suits = std::any_of(engines.begin(), engines.end(),
                                         [&](const auto* one) { return one->build.vendor() == report.vendor; });
  if (another_suits && build.side_dependency) return {};
  const VendorTraits its = build.traits();
  const VendorTraits here = traits_of(report.vendor);
  return {{FindingId::wrong_vendor_build,
           another_suits ? Severity::warning : Severity::error,
           formatted("this build of {} is for {}'s GPUs, and those here are {}'s", build.title, its.maker, here.maker),
           {formatted("it was built for {}, which runs on no {} card", its.toolkit, here.maker)},
           {manual(formatted("{} a {} build of {} in its place", build.native ? "use" : "install", here.toolkit,
                             build.title))}}};
}

}  // namespace gpuprep
