#include "advice/advise.h"
#include "base/secrets.h"
#include "engine/admission.h"
#include "engine/assign.h"
#include "engine/engine.h"
#include "engine/rank_settings.h"
#include "engine/trials.h"
#include "packages/memory.h"
#include "python/discovery.h"
#include "rules/diagnose.h"
#include "sharing/grant.h"
#include "vendors/nvidia/mask.h"

namespace gpuprep {
namespace {

bool changes_mask(const VariableChanges& changes) {
  return std::any_of(changes.begin(), changes.end(),
                     [](const VariableChange& change) { return change.name == mask_variable; });
}

VariableChanges masks_in(const Environment& environment) {
  VariableChanges masks;
  for (const char* name : mask_variables) {
    if (const auto value = environment.get(name)) masks.push_back({name, value, "the GPUs that were granted"});
  }
  return masks;
}

/// Unlike a repair of paths, this changes which code runs, so the user always hears of it.
void announce_overrides(SetupResult& setup) {
  for (const VariableChange& change : setup.plan.directory.variables) {
    if (!has(mask_variables, change.name))
      setup.notices.push_back(formatted("set {}={} to {}", change.name, *change.value, change.reason));
  }
}

/// The report of a program that is shown only its assignment. A reservation waits for busy cards, or passes them over.
Report shown_only(Report report, const Assignment& assignment, bool reserving) {
  const std::vector<GivenDevice>& devices = assignment.devices;
  const Vendor vendor = report.vendor = assignment.vendor;
  Machine& host = report.host;
  std::vector<RuntimeDevice> shown;
  for (const GivenDevice& given : devices) {
    const auto& all = host.runtime_of(vendor).devices;
    const auto same =
        std::find_if(all.begin(), all.end(), [&](const RuntimeDevice& one) { return one.uuid == given.uuid; });
    RuntimeDevice& device =
        shown.emplace_back(same != all.end() ? *same : RuntimeDevice{{}, given.uuid, given.name, "", {}, {}, {}});
    device.ordinal = DeviceOrdinal{static_cast<int>(shown.size()) - 1};
  }
  const auto show = [&](GpuRuntime& runtime, Vendor owner) {
    runtime.devices = owner == vendor ? shown : std::vector<RuntimeDevice>();
    runtime.dropped.clear();
  };
  for (Observed* one : report.all()) {
    if (one->own_driver && !one->own_driver->devices.empty()) show(*one->own_driver, one->vendor().value_or(Vendor()));
  }
  for (const char* name : mask_variables) report.variables.set(name, std::nullopt);
  if (devices.empty()) report.variables.set(mask_variable, "");
  report.variables = changed(report.variables, excluding_changes(host, vendor));
  for (const Vendor owner : all_vendors) {
    show(host.runtime_of(owner), owner);
    for (Gpu& gpu : host.gpus_of(owner)) {
      if (!reserving) break;
      gpu.compute_mode.reset();
      gpu.memory_free_bytes.reset();
    }
  }
  diagnose(report);
  return report;
}

/// Leaves out the cards that a framework cannot compute on, unless that is all of them.
void keep_usable(std::vector<GivenDevice>& devices, const Report& report) {
  for (const Observed* engine : report.engines()) {
    const auto unusable = [&](const GivenDevice& device) { return !has(engine->usable, device.uuid); };
    if (!std::all_of(devices.begin(), devices.end(), unusable)) std::erase_if(devices, unusable);
  }
}

bool frameworks_guessed(const Program& program) {
  return program.asked.empty() &&
         (program.only_a_guess || !program.python_problem.empty() || !program.pending_runner.empty());
}

std::string guess_words(const Program& program, const Launch& launch) {
  const Strings& command = launch.open ? launch.program : launch.launchers;
  const std::string examined =
      !program.has_engine() ? "found no Python with a framework" : "examined " + program.python->executable;
  return formatted("cannot tell which Python `{}` starts, and {}; `--python` names one",
                   paths::name(join(without_arguments(words(command.front())), " ")), examined);
}

/// The builds whose variables to set. An unknown program may start any framework that takes a whole GPU unasked.
std::vector<Component> steered_components(const RepairResult& proven, const Program& program) {
  std::vector<Component> components;
  for (const Observed& framework : proven.after.frameworks) components.push_back(framework);
  if (frameworks_guessed(program)) {
    for (const PackageData& data : program.knowledge->frameworks) {
      const auto same = [&](const Component& one) { return one.data == &data; };
      if (data.variables.growth.empty() || std::any_of(components.begin(), components.end(), same)) continue;
      Component& component = components.emplace_back();
      component.data = &data;
      component.name = data.name;
      component.title = data.title;
      component.kind = BuildKind::cuda;
    }
  }
  std::erase_if(components, [](const Component& component) { return component.kind == BuildKind::cpu; });
  return components;
}

void hide_gpus(VariableChanges& changes, const std::vector<Component>& components, const Context& context) {
  append(changes, hiding_changes(context, "the backend is the CPU"));
  for (const Component& component : components) {
    for (const auto& [name, value] : component.data->variables.cpu) {
      changes.push_back({name, value, component.title + " complains of a GPU that it cannot see"});
    }
  }
}

/// `guessed` says that the program may use none of the builds.
void limit_memory(SetupResult& setup, const std::vector<Component>& components, bool guessed,
                  const MemoryPolicy& policy, const Environment& environment) {
  Strings held;
  Strings unheld = components.empty() ? Strings{"this program"} : Strings();
  for (const Component& component : components) {
    const MemorySettings settings = memory_settings(component, policy, environment);
    append(setup.plan.changes, settings.changes);
    (settings.enforced ? held : unheld).push_back(component.title);
  }
  if (!policy.share_bytes() || (unheld.empty() && !guessed)) return;
  const std::string why =
      unheld.empty() ? ", unless this program uses " + join(held, " or ") : ": no variable limits " + listing(unheld);
  setup.notices.push_back(
      formatted("the share of {} is reserved, not enforced{}", format_bytes(*policy.share_bytes()), why));
}

SetupResult refused(Report report, std::string why) {
  SetupResult setup;
  std::copy_if(report.findings.begin(), report.findings.end(), std::back_inserter(setup.obstacles),
               [&](const Finding& one) { return one.severity == Severity::error || is_about_a_trial(one, report); });
  setup.report = std::move(report);
  setup.refusal = std::move(why);
  return setup;
}

SetupResult too_late(Report report, const std::string& what) {
  report.findings.insert(
      report.findings.begin(),
      {FindingId::configured_too_late,
       Severity::error,
       formatted("{} has already started in this process", traits_of(report.vendor).runtime),
       {what + " can no longer take effect"},
       {manual("restart the process, and call gpuprep's setup() before any framework uses the GPU")}});
  return refused(std::move(report), "it is too late to set this process up");
}

/// A wrong driver library that is loaded already would have been repaired, had the setup come first.
void note_pinned_driver(Report& report) {
  const Machine& host = report.host;
  if (host.working_driver.empty() || host.cuda.found_by.kind != FoundBy::Kind::resident) return;
  report.findings.insert(
      report.findings.begin(),
      {FindingId::library_already_loaded,
       Severity::error,
       "it is too late to give this process the right libcuda.so.1",
       {host.cuda.probe.path + " is loaded already"},
       {manual("restart the process, and call gpuprep's setup() before any framework is imported")}});
}

/// What a process in which CUDA has started would have to do again; empty if nothing.
std::string late_setting(const Plan& plan, const std::vector<Component>& components, const Strings& imported,
                         const SetupRequest& request, const Environment& environment) {
  if (!request.target.live || !request.target.live->cuda_started) return "";
  if (!plan.load_now.empty()) return "loading " + paths::name(plan.load_now.back());
  const Environment planned = changed(changed(environment, plan.directory.variables), plan.changes);
  for (const auto& [name, value] : planned.values()) {
    if (has(mask_variables, name) && environment.get(name) != value) return "a choice of GPUs";
  }
  for (const VariableChange& change : plan.directory.variables) {
    if (environment.get(change.name) != change.value) return change.name;
  }
  for (const Component& component : components) {
    if (!component.is_native() && !has(imported, component.name)) continue;
    for (const VariableChange& change :
         memory_settings(component, {request.growth, plan.devices}, environment).changes) {
      if (environment.get(change.name) != change.value) return change.name;
    }
  }
  return "";
}

/// Names the same GPUs by number, for a package that cannot read their UUIDs.
void restate_mask(Assignment& assignment, const Report& report, const Context& probing) {
  const auto unread = [](const Finding& finding) { return finding.id == FindingId::mask_uuid_unsupported; };
  if (std::any_of(report.findings.begin(), report.findings.end(), unread) && may_mask_by_number(report.host, probing))
    append(assignment.changes, mask_changes(assignment.devices, true, "a package cannot read the UUIDs"));
}

/// The GPUs that a program is given, and whether it may start on them.
struct Decision {
  RepairResult proven;
  Report report;  ///< Of the program as it would run on those GPUs.
  Assignment assignment{};
  Admission admission{};
};

Result<Decision> decide(const SetupRequest& request, RepairLoop& loop, const Context& probing) {
  const Sharing& sharing = request.sharing;
  Decision decision{loop.result(), {}};
  const Report& after = decision.proven.after;
  Report& report = decision.report = after;
  // The refusal says more about a driver that shows nothing than "there is no GPU 0" would.
  if (!after.host.runtime_of(after.vendor).devices.empty() || report.backend != Backend::gpu || !request.check) {
    auto assignment = choose_gpus(sharing, after.host, after.vendor, probing);
    if (!assignment) return failure_of(assignment);
    if (!changes_mask(assignment->changes) && !sharing.reserves()) restate_mask(*assignment, after, probing);
    if (changes_mask(assignment->changes) || sharing.reserves())
      report = shown_only(after, *assignment, sharing.reserves());
    if (sharing.reserves() && !loop.program.only_a_guess) {
      keep_usable(assignment->devices, report);
      report = shown_only(after, *assignment, true);
    }
    decision.assignment = std::move(*assignment);
  }
  decision.admission = admit(report, loop.program.only_a_guess);
  return decision;
}

/// Decides on the prediction, and again if a trial has something to add.
Result<Decision> decide_with_trials(const SetupRequest& request, RepairLoop& loop, const Context& probing) {
  auto decision = decide(request, loop, probing);
  if (!decision) return decision;
  const Report& report = decision->report;
  for (const Observed* engine : report.engines()) {
    const Observed& framework = *engine;
    if (!is_in_doubt(framework, report)) continue;
    const bool imports = request.check && !request.dry_run && needs_trial(framework, report, decision->admission);
    const auto tried = try_framework(loop, framework, report, decision->assignment.changes,
                                     imports ? TrialPurpose::decide : TrialPurpose::recall);
    if (!tried) return failure_of(tried);
  }
  if (loop.trials.empty()) return decision;
  return decide(request, loop, probing);
}

/// GPUs are chosen within the scheduler's grant, although a wrapper such as `env -i` hides its variables.
Context with_grant(Context probing, const Environment& outer) {
  for (const auto& [name, value] : outer.values()) {
    if (!probing.environment.get(name) && !name.starts_with("LD_") && !has(mask_variables, name))
      probing.environment.set(name, value);
  }
  return probing;
}

/// Whether the command is something else than the examined program, such as `gosu` or an entry-point script, and so may
/// start that program as another user.
bool starts_indirectly(const Program& program, const Launch& launch, const Filesystem& files) {
  if (launch.program.empty()) return !launch.launchers.empty();
  const auto path = find_program(files, launch.program.front(), launch);
  return !launch.launchers.empty() || !path || files.real_path(*path) != files.real_path(program.start.executable);
}

/// These commands clear the environment, and the loader drops LD_LIBRARY_PATH from any set-user-ID program.
void warn_if_changes_are_dropped(SetupResult& setup, const Launch& launch) {
  const std::string name = launch.program.empty() ? "" : paths::name(launch.program.front());
  if (setup.plan.changes.empty() || !has(Strings{"sudo", "doas", "pkexec"}, name)) return;
  if (!setup.plan.directory.has_files() && !changes_mask(setup.plan.changes)) return;
  setup.notices.push_back(formatted(
      "warning: `{0}` drops the variables that repair the program and choose its GPUs; use `{0} gpuprep run` instead",
      name));
}

}  // namespace

Result<SetupResult> prepare(const SetupRequest& request, const Launch& launch, const Context& context) {
  const Sharing& sharing = request.sharing;
  if (const auto checked = check_sharing(sharing, request.backend); !checked) return failure_of(checked);
  Launch granted = launch;
  const VariableChanges inherited = sharing.chooses() ? masks_in(context.environment) : VariableChanges();
  granted.environment = changed(launch.environment, inherited);
  const auto started = RepairLoop::start({request.target, sharing.reserves() ? Backend::gpu : request.backend}, granted,
                                         context, sharing.reserves());
  if (!started) return failure_of(started);
  RepairLoop& loop = **started;
  const Program& program = loop.program;
  const Environment& environment = launch.environment;
  const Context probing = with_grant(loop.probing(), context.environment);
  auto decision = decide_with_trials(request, loop, probing);
  if (!decision) return failure_of(decision);
  auto& [proven, report, assignment, admission] = *decision;
  if (admission.refusal) note_pinned_driver(report);
  if (admission.refusal && request.check) {
    advise(report, *context.files, context.platform);
    return refused(std::move(report), *admission.refusal);
  }

  const auto reserved = reserve_gpus(sharing, proven.after.host, probing, request.dry_run, assignment);
  if (!reserved) return failure_of(reserved);
  if (sharing.reserves()) report = shown_only(proven.after, assignment, true);
  SetupResult setup;
  Plan& plan = setup.plan;
  plan = {assignment.changes, proven.directory, proven.load_now, assignment.devices};
  setup.notices = admission.notices;
  append(setup.notices, assignment.notices);
  if (program.only_a_guess && request.backend != Backend::cpu && !plan.devices.empty())
    setup.guess = guess_words(program, launch);
  if (!changes_mask(plan.changes) && !changes_mask(plan.directory.variables)) append(plan.changes, inherited);
  announce_overrides(setup);
  const std::vector<Component> components = steered_components(proven, program);
  if (request.backend == Backend::cpu) {
    hide_gpus(plan.changes, components, loop.context());
  } else {
    limit_memory(setup, components, frameworks_guessed(program), {request.growth, plan.devices}, environment);
    suit_rank_packages(setup, assignment, components, program, launch);
  }
  if (const std::string part = late_setting(plan, components, program.imported, request, environment);
      !part.empty() && request.check) {
    advise(report, *context.files, context.platform);
    return too_late(std::move(report), part);
  }
  auto repairs = place_directory(plan.directory, loop.context(), request.dry_run,
                                 starts_indirectly(program, launch, *context.files));
  if (!repairs) return failure_of(repairs);
  for (const VariableChange& chosen : plan.changes)
    std::erase_if(*repairs, [&](const VariableChange& repair) { return repair.name == chosen.name; });
  plan.changes.insert(plan.changes.begin(), repairs->begin(), repairs->end());
  std::erase_if(plan.changes,
                [&](const VariableChange& change) { return environment.get(change.name) == change.value; });
  warn_if_changes_are_dropped(setup, launch);

  const Findings& before = proven.before.findings;
  std::copy_if(before.begin(), before.end(), std::back_inserter(report.findings),
               [](const Finding& one) { return one.repairable; });
  advise(report, *context.files, context.platform);
  setup.report = std::move(report);
  setup.lease = std::move(assignment.lease);
  return setup;
}

}  // namespace gpuprep
