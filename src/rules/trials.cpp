// What a trial does to a prediction.
#include "rules/rules.h"

namespace gpuprep {
namespace {

std::string outcome_words(Verdict verdict, std::optional<int> count) {
  return std::string(name_of(verdict)) + (count ? ", with " + counted(static_cast<size_t>(*count), "GPU") : "");
}

Finding no_answer_finding(const Trial& trial, const Component& component) {
  return {FindingId::not_checked,
          Severity::warning,
          formatted("{} could not be tried, so the prediction stands", component.title),
          {trial.detail},
          {manual("if it is only slow, allow it longer with `GPUPREP_TIMEOUT=10m`")}};
}

Finding contradiction(const Trial& trial, const Observed& predicted, Severity severity) {
  return {FindingId::prediction_wrong,
          severity,
          formatted("{} did not do as predicted", predicted.title),
          {"predicted: " + outcome_words(predicted.verdict, predicted.gpu_count),
           "observed: " + outcome_words(trial.verdict, trial.gpu_count)},
          {manual("believe the framework, and report this with the output of `gpuprep doctor --verify --json`")}};
}

Finding failure_finding(const Trial& trial, const Observed& predicted) {
  const Component& component = predicted;
  Finding finding = contradiction(trial, predicted, Severity::error);
  Strings modules = component.is_package() ? component.loads.modules : Strings{component.data->module};
  if (component.parent) modules.insert(modules.begin(), component.parent->data->module);
  const Remedy explain =
      manual(formatted("import {} yourself, and give its log to `gpuprep explain`", listing(modules)));
  if (predicted.basis != Basis::tested) {
    const char* what = trial.verdict == Verdict::cpu ? "listed no GPU" : "failed";
    finding = {
        FindingId::trial_failed, Severity::error, formatted("{} {} in a trial", component.title, what), {}, {explain}};
  }
  if (trial.stage == Stage::importing) {
    // Nothing has touched the GPU yet.
    const bool first = !trial.first_exception.empty();
    finding.message =
        formatted("{} cannot be imported: {}", component.title, first ? trial.first_exception : trial.detail);
    finding.notes = first ? Strings{"that led to " + trial.detail} : Strings();
    finding.remedies = {manual(
        formatted("mend that first: `python -c {}` shows it in full", shell_quote("import " + join(modules, ", "))))};
  } else if (!trial.detail.empty()) {
    finding.notes.push_back(trial.detail);
  }
  if (!trial.unloaded.empty()) finding.notes.push_back("it asked in vain for " + listing(trial.unloaded));
  return finding;
}

/// Replaces the predicted errors by a warning that names them.
void withdraw_errors(Findings& findings, const Trial& trial, const Observed& predicted) {
  Finding warning = contradiction(trial, predicted, Severity::warning);
  warning.message = formatted("{} {} in a trial, against the prediction", predicted.title,
                              trial.only_imported() ? "is imported" : "gets its GPU");
  warning.notes.clear();
  std::erase_if(findings, [&](const Finding& finding) {
    if (finding.severity == Severity::error) warning.notes.push_back("predicted: " + finding.message);
    return finding.severity == Severity::error || finding.id == FindingId::cpu_only_build;
  });
  if (trial.held == false) findings.push_back(warning);
}

}  // namespace

void apply_import(Observed& package, Findings& findings, const Report& report) {
  Trial& trial = *package.trial;
  if (package.doubtful_stage != Stage::importing) {
    if (package.verdict != Verdict::fails) trial.held = true;
    return;
  }
  trial.held = package.verdict == Verdict::fails ? std::optional(false) : std::nullopt;
  withdraw_errors(findings, trial, package);
  std::erase_if(findings, [](const Finding& finding) { return finding.id != FindingId::prediction_wrong; });
  append(findings, package_findings(package, true, report));
  package.basis = Basis::trial;
}

void apply_trial(Observed& framework, Findings& findings, const Report& report) {
  Trial& trial = *framework.trial;
  if (trial.verdict == Verdict::unknown) return findings.push_back(no_answer_finding(trial, framework));
  if (trial.verdict == Verdict::gpu && trial.stage < framework.doubtful_stage) return;
  const std::vector<RuntimeDevice>& devices = driver_of(framework, report.host).devices;
  const bool predicted = framework.verdict != Verdict::unknown && framework.loads.traced.empty();
  trial.held = predicted ? std::optional(trial.verdict == framework.verdict) : std::nullopt;
  std::erase_if(findings, [](const Finding& finding) { return finding.id == FindingId::not_checked; });

  if (trial.verdict == Verdict::gpu) {
    withdraw_errors(findings, trial, framework);
    const bool counts_differ = trial.gpu_count && framework.gpu_count && trial.gpu_count != framework.gpu_count;
    if (trial.held == true && counts_differ && trial.stage == Stage::computing) {
      trial.held = false;
      findings.push_back(contradiction(trial, framework, Severity::error));
    }
    for (const RuntimeDevice& device : framework.verdict == Verdict::gpu ? std::vector<RuntimeDevice>() : devices) {
      framework.usable.push_back(device.uuid);
    }
  } else {
    const bool explained = has_error(findings) || (trial.verdict == Verdict::cpu && devices.empty());
    if (predicted ? trial.held == false : !explained)
      findings.insert(findings.begin(), failure_finding(trial, framework));
    framework.usable.clear();
  }
  if (trial.held != true) {
    framework.gpu_count = trial.verdict == Verdict::gpu ? trial.gpu_count.value_or(static_cast<int>(devices.size()))
                                                        : trial.gpu_count.value_or(0);
  }
  framework.verdict = trial.verdict;
  framework.basis = Basis::trial;
}

}  // namespace gpuprep
