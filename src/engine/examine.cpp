#include "engine/repair_loop.h"

#include "packages/memory.h"
#include "vendors/nvidia/mask.h"

namespace gpuprep {
namespace {

/// A first import from a cold shared disk, and the driver's compiling of PTX, can take this long.
constexpr Milliseconds trial_patience = std::chrono::minutes(3);

// Its argument is a framework's `trial`. The product of two 8x8 matrices of ones is 8s; a 3x3 convolution of ones over
// 4 channels is 36s.
constexpr const char* trial_frame = R"(
import os, sys
def say(key, value):
    os.write(1, ("\ngpuprep-%s %s\n" % (key, " ".join(str(value).split())[:400])).encode("utf-8", "replace"))
if sys.path and sys.path[0] == "":
    del sys.path[0]
source = sys.argv.pop()
try:
    exec(source)
    say("count", count())
    verdict = "gpu" if usable() else "cpu"
    results = tuple(float(number) for number in compute()) if verdict == "gpu" else (8, 36)
    if results != (8, 36):
        raise ArithmeticError("the GPU computed %s and %s instead of 8 and 36" % results)
    say("verdict", verdict)
except BaseException as error:
    say("error", "%s: %s" % (type(error).__name__, error))
    say("verdict", "fails")
os._exit(0)
)";

Trial run_trial(const FrameworkReport& predicted, const PythonCall& call, Environment environment, const Spawn& spawn) {
  // The GPUs may be someone else's too.
  environment = changed(environment, memory_settings(predicted.build, {}, environment).changes);
  Strings command{call.executable, "-B"};
  append(command, call.options);
  append(command, {"-c", trial_frame, predicted.build.data->trial});
  const auto finished =
      spawn(command, environment, time_allowed(environment, trial_patience)).map([](const Child& child) {
        return child({});
      });

  Trial trial;
  trial.predicted = predicted.verdict;
  if (!finished || finished->timed_out) {
    trial.detail = finished ? "it " + finished->describe() : finished.error().message;
    return trial;
  }
  const auto said = [&](const char* key) { return text_after(finished->output, formatted("\ngpuprep-{} ", key)); };
  trial.verdict = said("verdict") == "gpu" ? Verdict::gpu : said("verdict") == "cpu" ? Verdict::cpu : Verdict::fails;
  trial.gpu_count = parse_integer<int>(said("count").value_or(""));
  trial.detail = said("verdict") ? std::string(said("error").value_or("")) : "it " + finished->describe();
  if (predicted.verdict == Verdict::unknown) return trial;
  trial.held = trial.verdict == predicted.verdict &&
               (!trial.gpu_count || !predicted.gpu_count || trial.gpu_count == predicted.gpu_count);
  return trial;
}

std::string outcome_words(Verdict verdict, std::optional<int> count) {
  return std::string(name_of(verdict)) + (count ? ", with " + counted(static_cast<size_t>(*count), "GPU") : "");
}

void judge_trial(Findings& findings, const Trial& trial, const FrameworkReport& predicted, const std::string& when) {
  const Build& build = predicted.build;
  Finding finding{FindingId::not_checked, Severity::warning, formatted("{} could not be tried{}", build.title, when)};
  finding.remedies = {manual("if it is only slow, allow it longer with `GPUPREP_TIMEOUT=10m`")};
  if (trial.verdict != Verdict::unknown) {
    if (trial.held != false) return;
    finding = {FindingId::prediction_wrong, Severity::error,
               formatted("{} did not do as predicted{}", build.title, when)};
    finding.notes = {"predicted: " + outcome_words(predicted.verdict, predicted.gpu_count),
                     "observed: " + outcome_words(trial.verdict, trial.gpu_count)};
    finding.remedies = {
        manual("believe the framework, and report this with the output of `gpuprep doctor --verify --json`")};
  }
  if (!trial.detail.empty()) finding.notes.push_back(trial.detail);
  finding.framework = build.name;
  findings.insert(finding.severity == Severity::error ? findings.begin() : findings.end(), finding);
}

/// Really runs each framework in a child, without and with the repairs, and adds the trials to the report.
Result<void> verify(RepairResult& proven, const Context& context) {
  Report& report = proven.before;
  Environment plain = context.environment;
  if (report.backend == Backend::cpu) plain.set(mask_variable, "-1");
  const auto repairs = place_directory(proven.directory, plain, false);
  if (!repairs) return failure_of(repairs);
  for (size_t i = 0; i < report.frameworks.size(); ++i) {
    FrameworkReport& framework = report.frameworks[i];
    const Build& build = framework.build;
    if (build.native || build.data->trial.empty()) {
      report.findings.push_back({FindingId::not_checked,
                                 Severity::warning,
                                 formatted("{} was not tried", build.title),
                                 {build.native ? "--verify tries Python frameworks, and never starts your own program"
                                               : "its data file has no `trial`"},
                                 {},
                                 build.name});
      continue;
    }
    const PythonCall call = proven.program.call.value_or(PythonCall{report.python->executable});
    context.progress(formatted("trying {}", build.title));
    framework.trial = run_trial(framework, call, plain, context.spawn);
    judge_trial(report.findings, *framework.trial, framework, "");
    if (repairs->empty()) continue;
    context.progress(formatted("trying {} with the repairs", build.title));
    const FrameworkReport& repaired = proven.after.frameworks[i];
    framework.repaired_trial = run_trial(repaired, call, changed(plain, *repairs), context.spawn);
    judge_trial(report.findings, *framework.repaired_trial, repaired, " with the repairs");
  }
  return {};
}

}  // namespace

Result<Report> examine(const DoctorRequest& request, const Context& context) {
  auto proven = prove_repairs(request, context);
  if (!proven) return failure_of(proven);
  if (request.verify) {
    if (const auto verified = verify(*proven, context); !verified) return failure_of(verified);
  }
  return std::move(proven->before);
}

}  // namespace gpuprep
