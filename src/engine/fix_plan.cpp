#include "engine/fix_plan.h"

#include "advice/advise.h"
#include "advice/installed.h"
#include "engine/trials.h"
#include "packages/trial.h"
#include "python/path_fix.h"
#include "rules/admission.h"

namespace gpuprep {
namespace {

/// Examines a program with the repairs that `fix` could write. Where only a trial can show what a framework loads, one
/// is made.
Result<Examination> examine_for_fix(DoctorRequest request, const Context& context) {
  request.own_files_only = true;
  auto examination = Examination::of(open_target(request, context), request);
  if (!examination) return examination;
  const Report after = examination->result().after;
  for (const Observed& framework : after.frameworks) {
    if (after.outcome_of(framework).basis == Basis::tested || !is_in_doubt(framework, after)) continue;
    if (auto tried = try_component(*examination, framework, after, {}, TrialPurpose::decide); !tried)
      return failure_of(tried);
  }
  return examination;
}

Result<Report> report_for_fix(const DoctorRequest& request, const Context& context) {
  return examine_for_fix(request, context).and_then([](Examination examination) { return report_of(examination); });
}

}  // namespace

std::string site_to_fix(const Report& report) {
  if (!report.fix.site.empty()) return report.fix.site;
  const Python& python = *report.python;
  const Strings sites = python.sites();
  const auto all = report.all();
  for (const std::string& site : sites) {
    if (python.prefix != python.base_prefix && python.root_of(site) == python.prefix) return site;
  }
  for (const std::string& site : sites) {
    if (!all.empty() && all.front()->path.starts_with(site + "/")) return site;
  }
  return sites.empty() ? "" : sites.front();
}

Result<FixStep> plan_install_step(const DoctorRequest& request, const Context& context, bool uses_other_indexes) {
  auto report = report_for_fix(request, context);
  if (!report) return failure_of(report);
  std::vector<Finding*> open;
  for (Finding& finding : report->findings) {
    finding.fixable = false;
    if (!finding.repairable && calls_for_install(finding)) open.push_back(&finding);
  }
  // Another build brings its own libraries, so it is settled first.
  std::stable_partition(open.begin(), open.end(), [](const Finding* finding) {
    return has(std::array{FindingId::driver_too_old, FindingId::gpu_arch_unsupported, FindingId::cpu_only_build},
               finding->id);
  });
  FixStep step{{}, plan_installs(*report, open, *context.files, context.platform, uses_other_indexes)};
  for (const Finding* finding : open) {
    if (finding->fixable) step.causes.push_back(*finding);
  }
  return step;
}

Result<FixStep> plan_path_step(const DoctorRequest& request, const Context& context) {
  auto examination = examine_for_fix(request, context);
  if (!examination) return failure_of(examination);
  const Report report = examination->result().before;
  PathFix fix{site_to_fix(report), report.fix.entries, startup_file_of(*report.python)};
  std::erase_if(fix.entries, [](const FixEntry& entry) { return !entry.stale_file.empty(); });
  // An editor or a cron job does not have this shell's search path.
  Environment bare = context.environment;
  for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD", "XLA_FLAGS"}) bare.set(name, std::nullopt);
  for (const Vendor vendor : all_vendors) bare.set(std::string(traits_of(vendor).home_variable), std::nullopt);
  FixStep step;
  for (const Environment& environment : {bare, context.environment}) {
    examination = examine_for_fix(request, context.with(environment));
    // An image is built, and a module installed, where there is no GPU.
    if (examination && !gpu_matters(examination->proof().before.report))
      examination = examine_for_fix({request.target, request.backend, Scope::build_only}, context.with(environment));
    if (!examination) return failure_of(examination);
    for (const Finding& finding : examination->result().before.findings) {
      const auto same = [&](const Finding& other) {
        return other.id == finding.id && other.owner() == finding.owner();
      };
      const bool cured = (finding.repairable && !finding.owner().empty()) || finding.id == FindingId::fix_stale;
      if (cured && std::none_of(step.causes.begin(), step.causes.end(), same)) step.causes.push_back(finding);
    }
    fix = examination->prove_fix(std::move(fix));
  }
  step.paths = std::move(fix);
  return step;
}

Result<bool> cures_any_cause(const FixStep& step, const DoctorRequest& request, const Context& context) {
  const auto report = report_for_fix(request, context);
  if (!report) return failure_of(report);
  const auto persists = [&](const Finding& cause) {
    return std::any_of(report->findings.begin(), report->findings.end(), [&](const Finding& now) {
      const auto is_still_named = [&](const std::string& subject) { return has(now.subjects, subject); };
      return now.id == cause.id && now.owner() == cause.owner() && now.severity >= cause.severity && !now.repairable &&
             std::all_of(cause.subjects.begin(), cause.subjects.end(), is_still_named);
    });
  };
  return !std::all_of(step.causes.begin(), step.causes.end(), persists);
}

Result<Health> examine_health(const DoctorRequest& request, const Context& context,
                              const std::optional<Strings>& only) {
  DoctorRequest whole = request;
  whole.target.frameworks.clear();
  const auto examination = Examination::of(open_target(whole, context), whole);
  if (!examination) return failure_of(examination);
  Health health{examination->result().before, {}, {}};
  const Program& program = examination->program();
  if (!program.python) return health;
  health.unmet_requirements = InstalledWheels(health.report, *context.files, context.platform).unmet_requirements();
  for (const Observed* one : health.report.all()) {
    const Component& component = *one;
    if (component.is_native() || !has_trial(component) || (only && !has(*only, component.name))) continue;
    context.progress("importing " + component.title);
    TrialCall call{*program.call, {}, examination->context().environment, Stage::importing};
    keep_out_of_anothers_home(call.environment, context.cache);
    health.imports[component.name] = run_trial(component, call, *program.knowledge, context.spawn).trial;
  }
  return health;
}

Strings what_is_worse(const Health& before, const Health& after) {
  if (!after.report.python) return {"the interpreter no longer works"};
  Strings worse;
  for (const Observed* was : before.report.all()) {
    const std::string& name = was->name;
    const Observed* is = after.report.named(name);
    const Outcome& old = before.report.outcome_of(*was);
    const auto earlier = before.imports.find(name);
    const auto later = after.imports.find(name);
    if (is == nullptr) {
      worse.push_back(was->title + " is gone");
    } else if (earlier != before.imports.end() && !earlier->second.failed() && later != after.imports.end() &&
               later->second.failed()) {
      worse.push_back(formatted("{} can no longer be imported ({})", was->title, later->second.detail));
    } else if (old.is_unobstructed() && after.report.verdict_of(*is) == Verdict::cpu) {
      worse.push_back(was->title + " has lost its GPU");
    } else if (after.report.verdict_of(*is) == Verdict::fails &&
               (old.is_unobstructed() || (old.verdict == Verdict::cpu && !was->is_package()))) {
      worse.push_back(was->title + " would fail");
    }
  }
  for (const std::string& unmet : after.unmet_requirements) {
    if (!has(before.unmet_requirements, unmet)) worse.push_back(unmet + ", and does not get it");
  }
  return worse;
}

}  // namespace gpuprep
