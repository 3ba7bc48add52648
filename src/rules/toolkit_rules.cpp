// Which vendor's rules hold for a build, and a build for one vendor on the other's cards.
#include "rules/rules.h"

namespace gpuprep {

const ToolkitRules& rules_for(const Component& component) {
  return component.vendor() == Vendor::amd ? rocm_rules : cuda_rules;
}

Findings wrong_vendor_findings(const Component& component, const Report& report) {
  const auto vendor = component.vendor();
  if (!vendor || vendor == report.vendor || report.scope == Scope::build_only || !gpu_matters(report) ||
      !report.host.runtime_of(*vendor).devices.empty() || (has_gpu(report.host, *vendor) && vendor == Vendor::amd))
    return {};
  const auto engines = report.engines();
  const bool another_suits =
      std::any_of(engines.begin(), engines.end(), [&](const auto* one) { return one->vendor() == report.vendor; });
  if (another_suits && component.origin.transitive) return {};
  const VendorTraits its = component.traits();
  const VendorTraits here = traits_of(report.vendor);
  return {
      {FindingId::wrong_vendor_build,
       another_suits ? Severity::warning : Severity::error,
       formatted("this build of {} is for {}'s GPUs, and those here are {}'s", component.title, its.maker, here.maker),
       {formatted("it was built for {}, which runs on no {} card", its.toolkit, here.maker)},
       {manual(formatted("{} a {} build of {} in its place", component.is_native() ? "use" : "install", here.toolkit,
                         component.title))}}};
}

}  // namespace gpuprep
