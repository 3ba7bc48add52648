// A framework's verdict, from its libraries, its settings and what its vendor's rules say of the cards.
#include "rules/rules.h"

namespace gpuprep {
int least_multiprocessors(const Component& component, const GpuRuntime& driver, const Report& report) {
  const int told =
      parse_integer<int>(trim(report.variables.text(component.quirks.cards.multiprocessors_variable))).value_or(-1);
  if (told >= 0) return told;
  int largest = 0;  // Unless it is told a bound, it always keeps the largest card.
  for (const RuntimeDevice& device : driver.devices) largest = std::max(largest, device.multiprocessors.value_or(0));
  return std::min(component.quirks.cards.least_multiprocessors, largest);
}

Findings judge_framework(Observed& framework, const std::vector<Fault>& faults, const Report& report) {
  const Component& component = framework;
  const Probe& probe = driver_of(framework, report.host).probe;
  const auto settle = [&](Verdict verdict, std::optional<int> count) {
    framework.verdict = verdict;
    framework.gpu_count = count;
    framework.usable.clear();
  };
  Need lost = Need::optional;
  framework.doubtful_stage = Stage::listing;
  for (const Fault& fault : faults) {
    lost = std::max(lost, fault.lost);
    if (fault.lost == Need::feature) framework.doubtful_stage = Stage::computing;
  }
  const Library* libcuda = framework.library("libcuda");
  if (report.scope == Scope::here && libcuda != nullptr && libcuda->state != LibraryState::found &&
      libcuda->need == Need::start && libcuda->doubt != Doubt::always)
    lost = Need::start;

  Findings findings;
  settle(Verdict::cpu, 0);
  if (component.vendor() && report.scope != Scope::build_only && report.backend != Backend::cpu)
    findings = rules_for(component).judge(framework, report);
  if (lost == Need::start || component.kind == BuildKind::broken || component.kind == BuildKind::unreadable) {
    settle(Verdict::fails, 0);
  } else if (component.kind == BuildKind::unknown) {
    settle(Verdict::unknown, std::nullopt);
  } else if (component.kind == BuildKind::cpu || report.backend == Backend::cpu) {
    settle(Verdict::cpu, 0);
  } else if (report.scope == Scope::build_only) {
    if (framework.own_driver) lost = Need::gpu;  // A stub, which will hide any node's driver.
    settle(lost == Need::gpu ? Verdict::cpu : lost == Need::feature ? Verdict::fails : Verdict::gpu, std::nullopt);
  } else if ((probe.state == ProbeState::unasked && !component.traits().runtime_is_programs) ||
             probe.state == ProbeState::hung || probe.state == ProbeState::crashed) {
    settle(probe.state == ProbeState::unasked ? Verdict::unknown : Verdict::fails, std::nullopt);
  } else {
    if (component.settings.selects_cpu && gpu_matters(report, component)) {
      const auto& [name, value] = *component.settings.selects_cpu;
      findings.push_back({FindingId::gpus_hidden,
                          Severity::error,
                          formatted("{} is told to use the CPU", component.title),
                          {name + "=" + value},
                          {unset_variable("let it choose", name)}});
    }
    if (component.settings.invalid && !component.is_package()) {
      const auto& [name, value, better, why] = *component.settings.invalid;
      findings.push_back({FindingId::variable_invalid,
                          Severity::error,
                          formatted("{} raises on {}={}", component.title, name, value),
                          {why},
                          {set_variable("say what you mean", name, better)}});
      lost = Need::gpu;
    }
    if (lost == Need::gpu || component.settings.selects_cpu) settle(Verdict::cpu, 0);
    if (lost == Need::feature && framework.verdict == Verdict::gpu) settle(Verdict::fails, framework.gpu_count);
    if (component.settings.requires_gpu && !component.settings.selects_cpu && framework.verdict == Verdict::cpu)
      framework.verdict = Verdict::fails;
    if (framework.gpu_count)
      framework.gpu_count = rules_for(component).stated_count(component, report, *framework.gpu_count);
  }
  return findings;
}

}  // namespace gpuprep
