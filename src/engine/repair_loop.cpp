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

/// The command that would apply the repairs to this program.
Strings run_command_for(const Target& target, const Report& report) {
  if (target.live) return {};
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
  return call;
}

Remedies repair_remedies(const LinkDirectory& directory) {
  Remedies remedies;
  for (const Symlink& link : directory.links) remedies.push_back({Remedy::Link{link.name, link.target}, link.reason});
  for (const std::string& path : directory.preload) remedies.push_back({Remedy::Preload{path}});
  for (size_t i = 1; i < remedies.size(); ++i) remedies[i].relation = Remedy::Relation::next_step;
  return remedies;
}

/// Only the node could try a repair of its own driver.
void mark_repaired_on_node(Report& report, const SavedReport& node) {
  for (Finding& finding : report.findings) {
    const auto repaired = [&](const SavedReport::Finding& saved) {
      return saved.repairable && saved.framework.empty() && saved.id == name_of(finding.id);
    };
    if (finding.framework || std::none_of(node.findings.begin(), node.findings.end(), repaired)) continue;
    finding.repairable = true;
    if (report.saved_host_findings) continue;  // Its help is the node's own already.
    add_alternatives(finding.remedies,
                     std::exchange(finding.remedies, {manual("let `gpuprep run` repair it on the node")}));
  }
}

/// Marks what the repairs cure, and adds the faults that they reveal, such as a found library's missing dependency.
void compare_findings(Report& before, const Report& after, const Remedies& repairs, const Target& target) {
  for (Finding& finding : before.findings) {
    finding.repairable = finding.severity != Severity::info && cures(after, finding);
    if (!finding.repairable) continue;
    add_alternatives(finding.remedies, std::exchange(finding.remedies, repairs));
    finding.run_command = run_command_for(target, before);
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

Result<RepairResult> prove_repairs(const DoctorRequest& request, const Context& context, bool distances) {
  const Target& target = request.target;

  if (const auto timeout = context.environment.text("GPUPREP_TIMEOUT"); !timeout.empty() && !parse_duration(timeout)) {
    return fail_as(EINVAL, "GPUPREP_TIMEOUT: {}", parse_duration(timeout).error().message);
  }
  Platform platform = context.platform;
  if (request.saved && request.saved->whole_host) {
    // The files and their glibc are this machine's, and the processor is the node's.
    const Platform& node = request.saved->host.platform;
    if (node.cpu != platform.cpu)
      return fail_as(EINVAL, "the node's processor is {}, and this environment is for {}", node.cpu, platform.cpu);
    platform.hwcaps = node.hwcaps;
  }
  ObjectCache cache(*context.files, platform);
  Drivers drivers(context, cache, request.scope == Scope::here && request.backend != Backend::cpu, distances);
  auto program = find_program_to_examine(target, context, cache);
  if (!program) return failure_of(program);

  Examination examination(request, context, *program, cache, drivers);
  Repair repair;
  Prediction before = examination.evaluate(repair, false);
  Prediction after = grow_repair(examination, before, repair, target, false);
  RepairResult proven{{}, {}, {}, after.directory, {}, context};
  if (target.live) {
    // The children's repair settles the variables. Which files this process needs is a question of its own.
    Repair own;
    before = examination.evaluate(own, true);
    std::copy_if(repair.links.begin(), repair.links.end(), std::inserter(own.links, own.links.end()),
                 [](const auto& link) { return contains(link.first, "/"); });
    after = grow_repair(examination, own.links.empty() ? before : examination.evaluate(own, true), own, target, true);
    proven.load_now = after.directory.preload;
  }
  proven.before = asked_part(std::move(before.report), target);
  proven.after = asked_part(std::move(after.report), target);
  compare_findings(proven.before, proven.after, repair_remedies(after.directory), target);
  if (request.saved) mark_repaired_on_node(proven.before, *request.saved);
  proven.probing = drivers.repaired_context();
  proven.program = std::move(*program);
  return proven;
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
