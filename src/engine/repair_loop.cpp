#include "engine/repair_loop.h"

#include "base/secrets.h"
#include "launch/link_directory.h"
#include "rules/diagnose.h"

namespace gpuprep {
namespace {

/// Each round links or preloads at least one more file, and a framework has about 20.
constexpr int round_limit = 32;

/// The command that would apply the repairs to this program. It goes into reports, so it has `...` for the arguments.
Strings run_command_for(const Target& target, const Program& program, const Filesystem& files) {
  if (target.live) return {};
  Strings call{"gpuprep", "run"};
  if (target.python && !target.command.empty()) append(call, {"--python", *target.python});
  for (const std::string& library : target.libraries) append(call, {"--library", library});
  call.emplace_back("--");
  if (!target.command.empty() && program.operand == Program::Operand::command) {
    Strings command = without_arguments(target.command);
    if (!contains(command.front(), "/") && names_local_file(files, target)) command.front().insert(0, "./");
    append(call, command);
  } else if (program.python) {
    const std::string& python = program.python->executable;
    call.push_back(program.on_path ? paths::name(python) : python);
    append(call, program.operand == Program::Operand::script ? without_arguments(target.command) : Strings{"train.py"});
  } else {
    call.emplace_back("./program");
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

FixEntry blank_fix_entry(const Component& component, const Python& python) {
  FixEntry entry{component.name};
  for (const std::string& module : component.is_package() ? component.loads.modules : Strings{component.data->module})
    add_once(entry.modules, module.substr(0, module.find('.')));
  if (component.parent) entry.parent_module = component.parent->data->module;
  for (const Distribution& one : python.packages) {
    if (one.name == component.origin.distribution || matches_any(component.data->parts, one.name) ||
        (component.parent && one.name == component.parent->package))
      entry.records.push_back(one.record);
  }
  return entry;
}

/// The variables that are set for it, or else the links.
Remedies remedies_for(const Finding& finding, const LinkDirectory& directory) {
  Remedies remedies;
  for (const VariableChange& change : directory.variables) {
    if (finding_cured_by(change) == finding.id)
      remedies.push_back(set_variable(change.reason, change.name, change.value.value_or("")));
  }
  return remedies.empty() ? repair_remedies(directory) : remedies;
}

/// Only the node could try a repair of its own driver.
void mark_repaired_on_node(Report& report, const SavedReport& node) {
  for (Finding& finding : report.findings) {
    const auto repaired = [&](const SavedReport::Finding& saved) {
      return saved.repairable && saved.framework.empty() && saved.package.empty() && saved.id == name_of(finding.id);
    };
    if (!finding.owner().empty() || std::none_of(node.findings.begin(), node.findings.end(), repaired)) continue;
    finding.repairable = true;
    if (report.saved_host_findings) continue;  // Its help is the node's own already.
    add_alternatives(finding.remedies,
                     std::exchange(finding.remedies, {manual("let `gpuprep run` repair it on the node")}));
  }
}

/// Marks what the repairs cure, and adds the faults that they reveal, such as a found library's missing dependency.
void compare_findings(Report& before, const Report& after, const LinkDirectory& repairs, const Strings& run_command) {
  for (Finding& finding : before.findings) {
    finding.repairable = !repairs.empty() && (finding.severity != Severity::info || !finding.subjects.empty()) &&
                         finding.id != FindingId::not_checked && cures(after, finding);
    if (!finding.repairable) continue;
    add_alternatives(finding.remedies, std::exchange(finding.remedies, remedies_for(finding, repairs)));
    finding.run_command = run_command;
  }
  for (const Finding& left : after.findings) {
    if (left.severity != Severity::error) continue;
    const auto twin = std::find_if(before.findings.begin(), before.findings.end(), [&](const Finding& finding) {
      return finding.id == left.id && finding.owner() == left.owner() && !finding.repairable;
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

RepairLoop::RepairLoop(DoctorRequest request, Context context, const Platform& platform, bool distances)
    : request_(std::move(request)),
      context_(std::move(context)),
      cache_(*context_.files, platform),
      drivers_(context_, cache_, request_.scope == Scope::here && request_.backend != Backend::cpu, distances) {}

Result<std::unique_ptr<RepairLoop>> RepairLoop::start(const DoctorRequest& request, const Launch& launch,
                                                      const Context& context, bool distances) {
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
  auto loop = std::make_unique<RepairLoop>(request, context.with(launch.environment), platform, distances);
  auto found = find_program_to_examine(request.target, launch, loop->context_, loop->cache_);
  if (!found) return failure_of(found);
  loop->program = std::move(*found);
  loop->examination_.emplace(loop->request_, loop->context_, loop->program, loop->cache_, loop->drivers_);
  loop->proof = loop->prove({});
  return loop;
}

/// Takes a step again and again, and keeps only what is an improvement.
void RepairLoop::keep_improvements(const std::function<bool(Repair&, const Report&)>& step, bool running,
                                   Repair& repair, Prediction& best) {
  Repair grown = repair;
  std::optional<Prediction> now;
  for (int round = 0; round < round_limit && step(grown, (now ? *now : best).report); ++round) {
    now = examination_->evaluate(grown, running);
    if (!is_improvement(best.report, now->report)) continue;
    best = *now;
    repair = grown;
  }
}

PathFix RepairLoop::prove_fix(PathFix fix) {
  program.fix = std::move(fix);
  std::vector<FixEntry>& entries = program.fix.entries;
  for (size_t i = 0; i < program.frameworks.size() + program.packages.size(); ++i) {
    const Component& component = program.component_at(i);
    if (component.is_native() || !program.is_asked_about(component)) continue;
    Repair repair;
    repair.preloads_all = true;
    Prediction best = examination_->evaluate(repair, false);
    for (const auto& step : {repair_libraries, repair_toolchain})
      keep_improvements([&](Repair& grown, const Report& now) { return step(grown, now, i); }, false, repair, best);

    const FixEntry* earlier = program.fix.entry_for(component.name);
    FixEntry entry = earlier != nullptr ? *earlier : blank_fix_entry(component, *program.python);
    for (const std::string& path : best.directory.preload) {
      if (const auto own = examination_->own_path(path)) add_once(entry.preload, *own);
    }
    for (const Symlink& link : entry.toolchain.empty() ? best.directory.links : std::vector<Symlink>()) {
      const auto own = contains(link.name, "/") ? examination_->own_path(link.target) : std::nullopt;
      if (own) entry.toolchain.push_back({link.name, *own, link.reason});
      if (own) entry.toolchain_variables = repair.toolchain_variables;
    }
    if (earlier != nullptr) {
      entries[static_cast<size_t>(earlier - entries.data())] = std::move(entry);
    } else if (!entry.modules.empty() && !(entry.preload.empty() && entry.toolchain.empty())) {
      entries.push_back(std::move(entry));
    }
  }
  return program.fix;
}

/// The driver first, then each framework's libraries, then the toolchain.
Prediction RepairLoop::grow(Prediction best, Repair& repair, bool running) {
  const auto attempt = [&](const std::function<bool(Repair&, const Report&)>& step) {
    keep_improvements(step, running, repair, best);
  };
  attempt(repair_driver);
  // Masks, overrides and tunables are those of one job and one machine, and what `fix` writes serves them all.
  const bool sets_variables = !request_.own_files_only;
  if (sets_variables) attempt(repair_masks);
  std::vector steps{repair_libraries, repair_toolchain};
  if (sets_variables) steps = {repair_stack, repair_libraries, repair_stack, repair_toolchain, repair_target};
  for (const auto& step : steps) {
    for (size_t i = 0; i < program.frameworks.size() + program.packages.size(); ++i) {
      if (!program.is_asked_about(program.component_at(i))) continue;
      attempt([&](Repair& grown, const Report& now) { return step(grown, now, i); });
    }
  }
  attempt(repair_driver);  // A library that has just come within reach may want the driver under another name.
  return best;
}

Proof RepairLoop::prove(Repair repair) {
  Prediction before = examination_->evaluate({}, false);
  Prediction after = grow(repair.empty() ? before : examination_->evaluate(repair, false), repair, false);
  return {std::move(repair), std::move(before), std::move(after)};
}

/// With the trials, which were of a new process. They say nothing of a running one whose prospects are different.
Report RepairLoop::asked_part(Report report, bool repaired) const {
  if (program.asked.empty() && trials.empty()) return report;
  const Report& of_new = (repaired ? proof.after : proof.before).report;
  const bool too_late = std::any_of(report.findings.begin(), report.findings.end(), [](const Finding& finding) {
    return finding.id == FindingId::library_already_loaded;
  });
  const std::vector<Observed*> all = report.all();
  for (size_t i = 0; i < all.size() && !too_late; ++i) {
    Observed& framework = *all[i];
    const auto tried = trials.find(framework.name);
    if (tried == trials.end() || framework.verdict != of_new.all()[i]->verdict) continue;
    framework.trial = repaired && tried->second.repaired ? tried->second.repaired : tried->second.as_is;
    if (repaired && !tried->second.repaired && !proof.after.directory.empty()) framework.trial.reset();
  }
  for (auto* group : {&report.frameworks, &report.packages})
    std::erase_if(*group, [&](const Observed& one) { return !program.is_asked_about(one); });
  for (const std::string& name : program.asked) {
    const auto named = [&](const Observed& one) { return one.name == name; };
    if (std::none_of(report.frameworks.begin(), report.frameworks.end(), named))
      report.absent_frameworks.push_back(name);
  }
  diagnose(report);
  return report;
}

RepairResult RepairLoop::result() {
  Prediction before = proof.before;
  Prediction after = proof.after;
  RepairResult proven{{}, {}, after.directory, {}};
  if (request_.target.live) {
    // The children's repair settles the variables. Which files this process needs is a question of its own.
    Repair own;
    own.toolchain_variables = proof.repair.toolchain_variables;
    own.variables = proof.repair.variables;
    before = examination_->evaluate({}, true);
    std::copy_if(proof.repair.links.begin(), proof.repair.links.end(), std::inserter(own.links, own.links.end()),
                 [](const auto& link) { return contains(link.first, "/"); });
    after = grow(own.empty() ? before : examination_->evaluate(own, true), own, true);
    proven.load_now = after.directory.preload;
  }
  proven.before = asked_part(std::move(before.report), false);
  proven.after = asked_part(std::move(after.report), true);
  const std::vector<Observed*> unrepaired = proven.before.all();
  const std::vector<Observed*> repaired = proven.after.all();
  for (size_t i = 0; i < unrepaired.size() && !proven.directory.empty(); ++i)
    unrepaired[i]->repaired_trial = repaired[i]->trial;
  compare_findings(proven.before, proven.after, after.directory,
                   run_command_for(request_.target, program, *context_.files));
  const auto is_own = [&](const Symlink& link) { return program.python && examination_->own_path(link.target); };
  const bool lasts = std::all_of(proven.directory.links.begin(), proven.directory.links.end(), is_own);
  for (Finding& finding : proven.before.findings) {
    const Observed* owner = proven.before.named(finding.owner());
    const auto is_for_it = [&](const VariableChange& change) { return finding_cured_by(change) == finding.id; };
    const bool by_variable =
        std::any_of(proven.directory.variables.begin(), proven.directory.variables.end(), is_for_it);
    finding.fixable = finding.repairable && lasts && !by_variable && owner != nullptr && !owner->is_native();
    if (finding.repairable && has(program.late_fixes, finding.owner())) {
      finding.fixable = false;
      finding.remedies = {manual("restart this process, or the notebook's kernel: it started before the fix was made")};
    }
  }
  if (request_.saved) mark_repaired_on_node(proven.before, *request_.saved);
  return proven;
}

Result<VariableChanges> place_directory(LinkDirectory& directory, const Context& context, bool dry_run,
                                        bool may_change_user) {
  if (!directory.has_files()) return directory.variables;
  const std::string name = directory_name(directory);
  Strings roots = may_change_user ? shared_roots(context.environment) : Strings();
  append(roots, dry_run ? cache_roots(context.environment) : context.cache.roots);
  const auto path = dry_run && !roots.empty() ? roots.front() + "/" + name : provide_directory(directory, name, roots);
  if (!path) return failure_of(path);
  directory.path = *path;
  return directory_changes(directory, context.environment);
}

}  // namespace gpuprep
