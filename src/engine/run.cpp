// The pipeline of `run`, `env` and `setup()`: examine, decide, reserve, and plan the variables.
#include <unistd.h>

#include "advice/advise.h"
#include "base/secrets.h"
#include "engine/settings.h"
#include "knowledge/commands.h"
#include "python/discovery.h"
#include "rules/evaluate.h"

namespace gpuprep {
namespace {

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

bool may_start_python(const Launch& launch) {
  return launch.program.empty() || !is_utility(launch.program.front()) || has(launch.program, "-exec");
}

std::string guess_words(const Program& program, const Launch& launch) {
  const Strings& command = launch.open ? launch.program : launch.launchers;
  const std::string examined =
      !program.has_engine() ? "found no Python with a framework" : "examined " + program.python->executable;
  const auto& unfollowed = program.provenance.unfollowed;
  const std::string why =
      unfollowed.empty() ? "" : formatted(" ({} {})", unfollowed.front().where.str(), unfollowed.front().why.str());
  return formatted("cannot tell which Python `{}` starts{}, and {}; `--python` names one",
                   paths::name(join(without_arguments(words(command.front())), " ")), why, examined);
}

/// Builds the result of a refusal. `first` are findings about the running process, and lead the report.
SetupResult refused(Report report, const Findings& first, std::string why, const Context& context) {
  report.findings.insert(report.findings.begin(), first.begin(), first.end());
  advise(report, *context.files, context.platform);
  SetupResult setup;
  std::copy_if(report.findings.begin(), report.findings.end(), std::back_inserter(setup.obstacles),
               [&](const Finding& one) { return one.severity == Severity::error || is_about_a_trial(one, report); });
  setup.report = std::move(report);
  setup.refusal = std::move(why);
  return setup;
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

/// The preloader brings the libraries past a script's own `LD_LIBRARY_PATH`, and its masks have findings of their own.
void warn_if_script_overrides(SetupResult& setup, const Program& program, const ChosenStart& start) {
  for (const VariableChange& change : setup.plan.changes) {
    const bool is_set_again =
        (start.is_followed && has(start.launch.overridden, change.name)) ||
        std::any_of(program.settings.begin(), program.settings.end(),
                    [&](const VariableChange& own) { return own.name == change.name && own.value != change.value; });
    if (is_set_again && change.name != "LD_LIBRARY_PATH" && !has(mask_variables, change.name))
      setup.notices.push_back(
          formatted("warning: the script sets {} itself, which may undo gpuprep's value", change.name));
  }
}

/// The plan without the link directory's variables. `inherited` are the masks that the job was given.
SetupResult plan_job(const SetupRequest& request, const Decision& decision, const VariableChanges& inherited,
                     const Examination& examination, const Launch& launch) {
  const auto& [proven, report, assignment, admission] = decision;
  SetupResult setup;
  Plan& plan = setup.plan;
  plan = {assignment.changes, proven.directory, proven.load_now, assignment.devices};
  setup.notices = admission.notices;
  append(setup.notices, assignment.notices);
  if (!examination.program().guessed_command.empty() && request.backend != Backend::cpu && !plan.devices.empty() &&
      may_start_python(launch))
    setup.guess = guess_words(examination.program(), launch);
  if (!changes_mask(plan.changes) && !changes_mask(plan.directory.variables)) append(plan.changes, inherited);
  announce_overrides(setup);
  steer_frameworks(setup, request, decision, examination, launch);
  return setup;
}

/// Makes the link directory, and puts its variables before the plan's others. Those that change nothing are dropped.
Result<void> add_repairs(Plan& plan, bool dry_run, const Examination& examination, const Launch& launch) {
  // The variables are given to the command, and a script may then change them for the program.
  const Context context = examination.program().operand == Program::Operand::followed
                              ? examination.context().with(launch.environment)
                              : examination.context();
  auto repairs = place_directory(plan.directory, context, dry_run,
                                 starts_indirectly(examination.program(), launch, *context.files));
  if (!repairs) return failure_of(repairs);
  for (const VariableChange& chosen : plan.changes)
    std::erase_if(*repairs, [&](const VariableChange& repair) { return repair.name == chosen.name; });
  plan.changes.insert(plan.changes.begin(), repairs->begin(), repairs->end());
  std::erase_if(plan.changes,
                [&](const VariableChange& change) { return launch.environment.get(change.name) == change.value; });
  return {};
}

}  // namespace

Result<SetupResult> prepare(const SetupRequest& request, const Launch& launch, const Context& context) {
  const Sharing& sharing = request.sharing;
  if (const auto checked = check_sharing(sharing, request.backend); !checked) return failure_of(checked);
  const VariableChanges inherited = sharing.chooses() ? masks_in(context.environment) : VariableChanges();
  Launch granted = launch;
  granted.environment = changed(launch.environment, inherited);
  const DoctorRequest question{
      .target = request.target, .backend = sharing.reserves() ? Backend::gpu : request.backend, .is_for_launch = true};
  const auto start = choose_start(question.target, granted, context, geteuid());
  if (!start) return failure_of(start);
  auto examination = Examination::of(
      open_installed(question, *start, context.with(granted.environment), sharing.reserves()), question);
  if (!examination) return failure_of(examination);

  const Context probing = with_grant(examination->probing(), context.environment);
  auto decision = decide_with_trials(request, *examination, probing);
  if (!decision) return failure_of(decision);
  auto& [proven, report, assignment, admission] = *decision;
  if (admission.refusal && request.check)
    return refused(report, loaded_driver_findings(report.host), *admission.refusal, context);

  const auto reserved = reserve_gpus(sharing, proven.after.host, probing, request.dry_run, assignment);
  if (!reserved) return failure_of(reserved);
  if (sharing.reserves()) {
    report =
        with_own_masks(evaluate(shown_only(proven.after, assignment, true)), assignment, true, probing.environment);
    if (report.provenance.forgoes_gpus() && request.check && !examination->program().only_a_guess())
      return refused(report, {}, "GPUs were to be reserved, and the program hides them", context);
    append(admission.notices, own_mask_notices(report));
    if (const auto& line = report.provenance.computed_mask) {
      admission.notices.push_back(formatted("warning: {}, and so may take GPUs other than those reserved for it",
                                            say::script::computes_mask(line->str()).str()));
    }
  }

  SetupResult setup = plan_job(request, *decision, inherited, *examination, launch);
  if (const Phrase late = late_setting(setup.plan, request, *decision, *examination); !late.empty() && request.check)
    return refused(report, {too_late_finding(late, report)}, "it is too late to set this process up", context);
  if (const auto added = add_repairs(setup.plan, request.dry_run, *examination, launch); !added)
    return failure_of(added);
  warn_if_changes_are_dropped(setup, launch);
  warn_if_script_overrides(setup, examination->program(), *start);

  const Findings& before = proven.before.findings;
  std::copy_if(before.begin(), before.end(), std::back_inserter(report.findings),
               [](const Finding& one) { return one.repairable; });
  advise(report, *context.files, context.platform);
  setup.report = std::move(report);
  setup.lease = std::move(assignment.lease);
  return setup;
}

}  // namespace gpuprep
