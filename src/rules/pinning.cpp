#include "rules/rules.h"

namespace gpuprep {
namespace {

bool has_mixed_wheels(const Facts& facts) {
  Findings findings;
  backend_of(facts.vendor).add_environment_findings(findings, facts);
  return has_finding(findings, FindingId::mixed_cuda_packages);
}

}  // namespace

Findings pinning_findings(const Observed& framework, const Facts& facts) {
  if (!framework.pinning) return {};
  const Pinning& pinning = *framework.pinning;
  const auto unchecked = [&](const Phrase& why, const Phrase& help) {
    return Findings{{FindingId::not_checked,
                     Severity::warning,
                     say::unchecked::component(framework.title),
                     {why},
                     {manual(help)},
                     {{Step::opening_libraries, Loss::unknown}}}};
  };
  if (!pinning.collision.empty()) return unchecked(pinning.collision, say::lock::choose_agreeing());
  if (!pinning.unpinned.empty())
    return unchecked(say::lock::unpinned(listing(pinning.unpinned, 4)), say::unchecked::install_and_ask());
  if (has_mixed_wheels(facts)) return unchecked(say::lock::order_matters(), say::unchecked::install_and_ask());
  if (!framework.quirks.misses_own_wheels) return {};
  Finding finding{FindingId::library_not_on_path,
                  Severity::error,
                  say::lock::misses_wheels(framework.title),
                  {},
                  {{Remedy::Command{{"gpuprep", "fix", "--yes"}}, say::lock::fix_later()}},
                  effects_of(Need::gpu)};
  finding.repairable = true;
  return {finding};
}

}  // namespace gpuprep
