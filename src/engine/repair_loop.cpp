#include "engine/repair_loop.h"

#include "diagnosis/diagnose.h"
#include "launch/link_directory.h"

namespace gpuprep {
namespace {

/// Each round links or preloads at least one more file, and a framework has about 20.
constexpr int round_limit = 32;

bool is_asked_about(const Build& build, const Target& target) {
  return target.frameworks.empty() || has(target.frameworks, build.name);
}

/// The driver first, then each framework's libraries, then the toolchain. A step is kept only if it is an improvement.
Prediction grow_repair(Examination& examination, Prediction best, Repair& repair, const Target& target, bool running) {
  const auto attempt = [&](const std::function<bool(Repair&, const Report&)>& step) {
    Repair trial = repair;
    std::optional<Prediction> now;
    for (int round = 0; round < round_limit && step(trial, (now ? *now : best).report); ++round) {
      now = examination.evaluate(trial, running);
      if (!is_improvement(best.report, now->report)) continue;
      best = *now;
      repair = trial;
    }
  };
  attempt(repair_driver);
  for (const auto& step : {repair_libraries, repair_toolchain}) {
    for (size_t i = 0; i < best.report.frameworks.size(); ++i) {
      if (!is_asked_about(best.report.frameworks[i].build, target)) continue;
      attempt([&](Repair& trial, const Report& now) { return step(trial, now, i); });
    }
  }
  attempt(repair_driver);  // A library that has just come within reach may want the driver under another name.
  return best;
}

Report asked_part(Report report, const Target& target) {
  if (target.frameworks.empty()) return report;
  std::erase_if(report.frameworks, [&](const FrameworkReport& one) { return !is_asked_about(one.build, target); });
  for (const std::string& name : target.frameworks) {
    const auto named = [&](const FrameworkReport& one) { return one.build.name == name; };
    if (std::none_of(report.frameworks.begin(), report.frameworks.end(), named))
      add_once(report.absent_frameworks, name);
  }
  diagnose(report);
  return report;
}

std::string repair_advice(const Target& target, const Report& report) {
  if (target.live) return "call gpuprep's setup() first, which repairs this";
  Strings call{"gpuprep", "run"};
  if (target.python && !target.command.empty()) append(call, {"--python", *target.python});
  for (const std::string& library : target.libraries) append(call, {"--library", library});
  call.emplace_back("--");
  append(call, target.command);
  if (target.command.empty() && !report.python) call.emplace_back("./program");
  if (target.command.empty() && report.python) {
    const std::string& python = report.python->executable;
    append(call, {target.python ? python : paths::name(python), "train.py"});
  }
  for (std::string& word : call) word = shell_quote(word);
  return formatted("let gpuprep repair it: `{}`", join(call, " "));
}

/// Marks what the repairs cure, and adds the faults that they bring to light, such as a found library's missing one.
void compare_findings(Report& before, const Report& after, const Target& target) {
  for (Finding& finding : before.findings) {
    finding.repairable = finding.severity != Severity::info && cures(after, finding);
    if (!finding.repairable) continue;
    for (std::string& help : finding.help) help.insert(0, "or ");
    finding.help.insert(finding.help.begin(), repair_advice(target, before));
  }
  for (const Finding& left : after.findings) {
    if (left.severity != Severity::error) continue;
    const auto twin = std::find_if(before.findings.begin(), before.findings.end(), [&](const Finding& finding) {
      return finding.id == left.id && finding.framework == left.framework && !finding.repairable;
    });
    if (twin == before.findings.end()) {
      const auto milder = [](const Finding& finding) { return finding.severity != Severity::error; };
      before.findings.insert(std::find_if(before.findings.begin(), before.findings.end(), milder), left);
    } else if (left.subjects.size() > twin->subjects.size()) {
      *twin = left;
    }
  }
}

}  // namespace

Result<RepairResult> prove_repairs(const DoctorRequest& question, const Context& context, bool distances) {
  const Target& target = question.target;
  for (const std::string& name : target.frameworks) {
    Strings known;
    for (const Framework& framework : python_frameworks()) known.emplace_back(framework.name);
    if (!has(known, name)) return fail_as(EINVAL, "`{}` is not one of {}", name, join(known, ", "));
  }
  if (const auto timeout = context.environment.text("GPUPREP_TIMEOUT"); !timeout.empty() && !parse_duration(timeout)) {
    return fail_as(EINVAL, "GPUPREP_TIMEOUT: {}", parse_duration(timeout).error().message);
  }
  FileStore store;
  Drivers drivers(context, store, question.scope == Scope::here && question.backend != Backend::cpu, distances);
  auto subject = find_program_to_examine(target, context.environment, store);
  if (!subject) return failure_of(subject);

  Examination examination(question, context, *subject, store, drivers);
  Repair repair;
  Prediction before = examination.evaluate(repair, false);
  Prediction after = grow_repair(examination, before, repair, target, false);
  RepairResult repaired_program{{}, {}, {}, after.directory, {}, context};
  if (target.live) {
    // The children's repair settles the variables. Which files this process needs is a question of its own.
    Repair own;
    before = examination.evaluate(own, true);
    std::copy_if(repair.links.begin(), repair.links.end(), std::inserter(own.links, own.links.end()),
                 [](const auto& link) { return contains(link.first, "/"); });
    after = grow_repair(examination, own.links.empty() ? before : examination.evaluate(own, true), own, target, true);
    repaired_program.load_now = after.directory.preload;
  }
  repaired_program.before = asked_part(std::move(before.report), target);
  repaired_program.after = asked_part(std::move(after.report), target);
  compare_findings(repaired_program.before, repaired_program.after, target);
  repaired_program.probing = drivers.repaired_context();
  repaired_program.subject = std::move(*subject);
  return repaired_program;
}

Result<VariableChanges> place_directory(LinkDirectory& directory, const Environment& environment, bool dry_run) {
  if (directory.empty()) return VariableChanges();
  const std::string name = directory_name(directory);
  const auto path =
      dry_run ? cache_roots(environment).front() + "/" + name : provide_directory(directory, name, environment);
  if (!path) return failure_of(path);
  directory.path = *path;
  return directory_changes(directory, environment);
}

}  // namespace gpuprep
