#include "rules/evaluate.h"

#include "rules/rules.h"
#include "vendors/containers.h"

namespace gpuprep {
namespace {

Basis basis_of(const Component& component) {
  const bool is_tested = component.data->has_tested(component);
  if (component.is_package()) return component.described && is_tested ? Basis::tested : Basis::untested;
  // A program of no known framework has no releases.
  return component.kind != BuildKind::unknown && (is_tested || component.data->module.empty()) ? Basis::tested
                                                                                               : Basis::untested;
}

Findings findings_of_host(const Facts& facts) {
  if (facts.scope == Scope::build_only || facts.backend == Backend::cpu) return {};
  if (facts.node && facts.node->findings) return *facts.node->findings;
  return backend_of(facts.vendor).host_findings(facts.host.runtime_of(facts.vendor), facts);
}

Judgement judge(const Question& question) {
  const Observed& component = question.component;
  const Assessment assessment = assess(question);
  Outcome predicted = fold(assessment, situation_of(question));
  predicted.basis = basis_of(component);
  Judgement judgement =
      component.trial ? judge_with_trial(question, assessment, predicted) : Judgement{predicted, assessment.findings};
  for (Finding& finding : judgement.findings)
    (component.is_package() ? finding.package : finding.framework) = component.name;
  return judgement;
}

}  // namespace

Report evaluate(Facts facts) {
  Report report{std::move(facts)};
  Findings findings = container_findings(report);
  append(findings, search_findings(report));
  append(findings, fix_findings(report));
  append(findings, findings_of_host(report));
  for (const Observed* component : report.all()) {  // A parent comes before its packages.
    const Observed* parent = report.parent_of(*component);
    Judgement judgement = judge({*component, report, parent != nullptr ? &report.outcome_of(*parent) : nullptr});
    report.outcomes.push_back(std::move(judgement.outcome));
    append(findings, judgement.findings);
  }
  if (report.search.unread.empty() && gpu_matters(report)) {
    append(findings, clash_findings(report));
    append(findings, shared_memory_findings(report));
    for (const Vendor vendor : all_vendors) backend_of(vendor).add_environment_findings(findings, report);
  }
  sort_by_severity(findings);
  report.findings = std::move(findings);
  return report;
}

}  // namespace gpuprep
