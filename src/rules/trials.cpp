// What a trial does to a prediction.
#include "rules/rules.h"

namespace gpuprep {
namespace {

Phrase outcome_words(Verdict verdict, std::optional<int> count) {
  return count ? say::trial::verdict_and_count(name_of(verdict), *count)
               : Phrase::quoted(std::string(name_of(verdict)));
}

Remedy report_it() { return manual(say::trial::report_it()); }

Finding no_answer_finding(const Observed& component) {
  return {FindingId::not_checked,
          Severity::warning,
          say::trial::no_answer(component.title),
          {Phrase::quoted(component.trial->detail)},
          {manual(say::trial::allow_longer())}};
}

Finding contradiction(const Observed& component, const Outcome& predicted, Verdict observed) {
  return {FindingId::prediction_wrong,
          Severity::error,
          say::trial::contradicts(component.title),
          {say::trial::predicted(outcome_words(predicted.verdict, predicted.gpu_count)),
           say::trial::observed(outcome_words(observed, component.trial->gpu_count))},
          {report_it()}};
}

/// For a failure that no other finding explains.
Finding failure_finding(const Observed& component, const Outcome& predicted, Verdict observed) {
  const Trial& trial = *component.trial;
  Strings modules = component.is_package() ? component.loads.modules : Strings{component.data->module};
  if (component.parent) modules.insert(modules.begin(), component.parent->data->module);
  const bool is_tested = predicted.basis == Basis::tested;
  Finding finding;
  if (trial.stage == Stage::importing) {  // Nothing has touched the GPU yet.
    const bool has_first = !trial.first_exception.empty();
    finding = {is_tested ? FindingId::prediction_wrong : FindingId::trial_failed,
               Severity::error,
               say::trial::import_fails(component.title, has_first ? trial.first_exception : trial.detail),
               has_first ? Phrases{say::trial::led_to(trial.detail)} : Phrases(),
               {manual(say::trial::mend_import(shell_quote("import " + join(modules, ", "))))}};
  } else if (is_tested) {
    finding = contradiction(component, predicted, observed);
  } else {
    finding = {FindingId::trial_failed,
               Severity::error,
               trial.result == TrialResult::no_gpu ? say::trial::listed_none(component.title)
                                                   : say::trial::failed(component.title),
               {},
               {manual(say::trial::explain_log(listing(modules)))}};
  }
  if (trial.stage != Stage::importing && !trial.detail.empty()) finding.notes.push_back(Phrase::quoted(trial.detail));
  if (!trial.unloaded.empty()) finding.notes.push_back(say::trial::asked_in_vain(listing(trial.unloaded)));
  return finding;
}

/// The warning that takes the place of the predicted errors.
Finding refutation(const Phrase& message, const Findings& predicted) {
  Finding warning{FindingId::prediction_wrong, Severity::warning, message, {}, {report_it()}};
  for (const Finding& finding : predicted) {
    if (finding.severity == Severity::error) warning.notes.push_back(say::trial::predicted(finding.message));
  }
  return warning;
}

/// A trial says itself whether the component has a GPU, so neither its parent nor an empty list of devices does.
Situation situation_in_trial(const Question& question) {
  Situation situation = situation_of(question);
  situation.parent = nullptr;
  if (situation.devices && situation.devices->empty()) situation.devices.reset();
  return situation;
}

Judgement concluded(Outcome outcome, const Trial& trial, std::optional<bool> held, Findings findings) {
  outcome.basis = Basis::trial;
  outcome.trial = JudgedTrial{trial, held};
  return {std::move(outcome), std::move(findings)};
}

Judgement unchanged(Outcome predicted, const Trial& trial, std::optional<bool> held, Findings findings) {
  predicted.trial = JudgedTrial{trial, held};
  return {std::move(predicted), std::move(findings)};
}

/// An import says nothing of what comes after it, so the rules are asked again about the rest.
Judgement after_import(const Question& question, const Assessment& assessment, const Outcome& predicted) {
  const Observed& package = question.component;
  const bool was_to_fail = predicted.verdict == Verdict::fails;
  if (!predicted.rests_on_import)
    return unchanged(predicted, *package.trial, was_to_fail ? std::nullopt : std::optional(true), assessment.findings);
  const Question imported{package, question.facts, question.parent, true};
  const Assessment rest = assess(imported);
  Findings findings;
  if (was_to_fail) findings.push_back(refutation(say::trial::is_imported(package.title), assessment.findings));
  append(findings, rest.findings);
  return concluded(fold(rest, situation_of(imported)), *package.trial,
                   was_to_fail ? std::optional(false) : std::nullopt, findings);
}

/// Whether there was a prediction to test. One that was made from this very trial's trace is none.
bool was_predicted(const Observed& component, const Outcome& predicted) {
  return predicted.verdict != Verdict::unknown && component.loads.traced.empty();
}

/// What is left of a prediction once a trial has passed a stage, with the evidence that this gives. A trial proves only
/// the stages that it ran.
Assessment refuted_by(Stage stage, const Assessment& predicted, const Quirks& quirks) {
  const bool has_computed = stage == Stage::computing;
  Assessment left{predicted.findings, {}, predicted.evidence};
  const auto is_passed = [&](const Effect& effect) { return has_computed || effect.step != Step::computing; };
  std::erase_if(left.findings, [&](const Finding& finding) {
    const bool is_claim = finding.severity == Severity::error || finding.id == FindingId::cpu_only_build ||
                          finding.id == FindingId::not_checked;
    return is_claim && std::all_of(finding.effects.begin(), finding.effects.end(),
                                   [&](const Effect& effect) { return effect.device || is_passed(effect); });
  });
  // It computes on one device, so what is said of the others stands.
  for (Finding& finding : left.findings)
    std::erase_if(finding.effects, [&](const Effect& effect) { return !effect.device && is_passed(effect); });
  left.evidence.insert(Point::gpu_build);
  if (has_computed || !quirks.lists_with_old_driver) left.evidence.insert(Point::driver);
  if (has_computed) left.evidence.insert({Point::libraries, Point::code});
  return left;
}

Judgement after_pass(const Question& question, const Assessment& assessment, const Outcome& predicted) {
  const Observed& component = question.component;
  const Trial& trial = *component.trial;
  Assessment shown = refuted_by(trial.stage, assessment, component.quirks);
  Outcome outcome = fold(shown, situation_in_trial(question));

  std::optional<bool> held;
  if (was_predicted(component, predicted)) held = predicted.verdict == Verdict::gpu;
  if (held == false) shown.findings.push_back(refutation(say::trial::gets_gpu(component.title), assessment.findings));
  if (held == true && trial.stage == Stage::computing && trial.gpu_count && predicted.gpu_count &&
      trial.gpu_count != predicted.gpu_count) {
    held = false;
    shown.findings.push_back(contradiction(component, predicted, outcome.verdict));
  }
  if (held == true) {
    outcome.gpu_count = predicted.gpu_count;
  } else if (outcome.is_unobstructed() && trial.gpu_count) {
    outcome.gpu_count = trial.gpu_count;
  }
  outcome.doubtful_stage = predicted.doubtful_stage;
  return concluded(outcome, trial, held, shown.findings);
}

Judgement after_failure(const Question& question, const Assessment& assessment, const Outcome& predicted) {
  const Observed& component = question.component;
  const Trial& trial = *component.trial;
  const bool lists_none = trial.result == TrialResult::no_gpu;
  const Step step =
      std::array{Step::importing, Step::starting_runtime, Step::computing}.at(static_cast<size_t>(trial.stage));
  Situation situation = situation_in_trial(question);
  situation.devices.reset();  // Which devices it lists has been seen.
  Outcome outcome = fold({.effects = {{step, lists_none ? Loss::gpu : Loss::everything}}}, situation);

  Findings findings = assessment.findings;
  std::erase_if(findings, [](const Finding& finding) { return finding.id == FindingId::not_checked; });
  const auto held =
      was_predicted(component, predicted) ? std::optional(outcome.verdict == predicted.verdict) : std::nullopt;
  const bool is_explained =
      has_error(findings) || (lists_none && driver_of(component, question.facts.host).devices.empty());
  if (!held.value_or(is_explained))
    findings.insert(findings.begin(), failure_finding(component, predicted, outcome.verdict));
  outcome.gpu_count = held == true ? predicted.gpu_count : trial.gpu_count.value_or(0);
  outcome.doubtful_stage = predicted.doubtful_stage;
  return concluded(outcome, trial, held, findings);
}

}  // namespace

Judgement judge_with_trial(const Question& question, const Assessment& assessment, const Outcome& predicted) {
  const Trial& trial = *question.component.trial;
  if (trial.failed()) return after_failure(question, assessment, predicted);
  if (trial.only_imported()) return after_import(question, assessment, predicted);
  if (trial.passed() && trial.stage >= predicted.doubtful_stage) return after_pass(question, assessment, predicted);
  Findings findings = assessment.findings;
  if (!trial.passed()) findings.push_back(no_answer_finding(question.component));
  return unchanged(predicted, trial, std::nullopt, findings);
}

}  // namespace gpuprep
