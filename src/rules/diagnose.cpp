#include "rules/diagnose.h"

#include "rules/install_advice.h"
#include "rules/rules.h"

namespace gpuprep {
namespace {

Findings target_findings(const Report& report) {
  const bool needs_one = report.scope == Scope::build_only;
  if (!report.pending_runner.empty()) {
    return {{FindingId::not_checked,
             Severity::warning,
             formatted("`{}` will first make or change the environment, so it was not checked", report.pending_runner),
             {},
             {manual(formatted("let it do so, and check the result: `{} gpuprep doctor`", report.pending_runner))}}};
  }
  if (!report.python_problem.empty()) {
    return {{FindingId::interpreter_unusable,
             Severity::warning,
             "the interpreter does not work, so no framework was checked",
             {report.python_problem},
             {manual("name a working one with `--python PATH`; if it is only slow, allow it longer with "
                     "`GPUPREP_TIMEOUT=2m`")}}};
  }
  if (report.absent_frameworks.empty() && !report.all().empty()) return {};
  Finding finding{FindingId::no_framework,
                  needs_one || !report.absent_frameworks.empty() ? Severity::error : Severity::info, ""};
  if (!report.absent_frameworks.empty()) {
    finding.message =
        listing(report.absent_frameworks) + (report.absent_frameworks.size() == 1 ? " is" : " are") + " not installed";
  } else {
    finding.message =
        report.python ? "no framework is installed" : "there is no Python, CUDA or HIP program to examine";
  }
  if (report.python)
    finding.notes = {
        formatted("{} was asked for {}", report.python->executable,
                  report.absent_frameworks.empty() ? listing(report.knowledge->all(&PackageData::title)) : "it")};
  finding.remedies = {manual("activate the environment that you mean, or name it with `--python PATH`")};
  return {finding};
}

bool has_gpu_engine(const Report& report) {
  const auto engines = report.engines();
  return std::any_of(engines.begin(), engines.end(), [](const auto* one) { return one->vendor().has_value(); });
}

/// For a build that is for no vendor's GPUs.
Finding build_finding(const Observed& framework, const Report& report) {
  const Component& component = framework;
  if (component.kind == BuildKind::unreadable) {
    return {FindingId::library_unreadable,
            Severity::error,
            "this user may not read the files of " + component.title,
            {component.remark},
            {manual("ask their owner to make them readable: `chmod -R a+rX " + shell_quote(component.path) + "`")}};
  }
  if (component.kind == BuildKind::broken) {
    return {FindingId::installation_broken,
            Severity::error,
            "the installation of " + component.title + " is incomplete",
            {component.remark},
            reinstall_framework(report, component)};
  }
  if (component.kind != BuildKind::cpu) {
    return {FindingId::not_checked,
            Severity::warning,
            formatted("{} was not checked", component.title),
            {component.remark},
            {manual("ask the framework itself: `gpuprep doctor --verify`")}};
  }
  Severity severity = has_gpu_engine(report) ? Severity::warning : Severity::error;
  if (!gpu_matters(report)) severity = Severity::info;
  Finding finding{FindingId::cpu_only_build,
                  severity,
                  formatted("this build of {} cannot use a GPU", component.title),
                  {component.remark}};
  if (!gpu_matters(report)) return finding;
  finding.remedies = install_other_build(report, component);
  if (finding.remedies.empty())
    finding.remedies = {manual(formatted("use a {} build of {}", traits_of(report.vendor).toolkit, component.title))};
  return finding;
}

Basis basis_of(const Component& component) {
  const bool known_form = component.kind != BuildKind::unknown;
  if (component.is_package())
    return component.described && component.data->has_tested(component) ? Basis::tested : Basis::untested;
  // A program of no known framework has no releases.
  return known_form && (component.data->has_tested(component) || component.data->module.empty()) ? Basis::tested
                                                                                                 : Basis::untested;
}

Findings framework_findings(Observed& framework, const Report& report) {
  std::vector<Fault> faults = library_faults(framework, report);
  Findings findings = judge_framework(framework, faults, report);
  if (!gpu_matters(report, framework))
    std::erase_if(faults, [](const Fault& fault) { return fault.lost != Need::start; });
  append(findings, library_findings(framework, faults, report));
  const Findings numpy = numpy_findings(framework, report);
  append(findings, numpy);
  if (has_error(numpy)) {
    framework.verdict = Verdict::fails;
    framework.gpu_count = 0;
    framework.usable.clear();
  }
  const Findings misplaced = wrong_vendor_findings(framework, report);
  append(findings, misplaced);
  if (!framework.vendor()) {
    if (!is_cpu_side_dependency(framework, report)) findings.push_back(build_finding(framework, report));
  } else if (gpu_matters(report, framework)) {
    append(findings, rules_for(framework).further_findings(framework, report));
  }
  return findings;
}

/// A file that gpuprep could not read may be sound, so no verdict rests on the others.
Findings withhold_verdicts(Report& report) {
  for (Observed* one : report.all()) {
    one->verdict = Verdict::unknown;
    one->gpu_count.reset();
    one->usable.clear();
  }
  Strings notes = report.unread;
  notes.resize(std::min<size_t>(notes.size(), 3));
  return {{FindingId::not_checked,
           Severity::warning,
           "some of the program's files could not be read, so it was not checked",
           notes,
           {manual("if a limit is the cause, raise it; `ulimit -a` shows them")}}};
}

Findings host_findings(const Report& report) {
  if (report.scope == Scope::build_only || report.backend == Backend::cpu) return {};
  if (report.saved_host_findings) return *report.saved_host_findings;
  return vendor_findings(report.vendor, report.host.runtime_of(report.vendor), report);
}

Findings fix_findings(const Report& report) {
  Findings findings;
  const auto fix = [&](std::string purpose, const Strings& options) {
    Strings words{"gpuprep", "fix", "--python", report.python->executable};
    append(words, options);
    return Remedies{{Remedy::Command{words}, std::move(purpose)}};
  };
  if (!report.interrupted_fix.empty()) {
    findings.push_back({FindingId::fix_interrupted,
                        Severity::error,
                        "`gpuprep fix` was cut off while it changed this environment, or is still at work",
                        {"its journal has " + report.interrupted_fix},
                        fix("take back what it did", {"--undo"})});
  }
  for (const FixEntry& entry : report.fix.entries) {
    if (entry.stale_file.empty()) continue;
    findings.push_back({FindingId::fix_stale,
                        Severity::warning,
                        formatted("the fix for {} is stale, and does nothing", entry.name),
                        {entry.stale_file + " has changed or gone since it was made"},
                        fix("make it again, or remove it if it is no longer needed", {})});
  }
  return findings;
}

bool loads_from_wheel(const Report& report, const Soname& soname) {
  return std::all_of(report.frameworks.begin(), report.frameworks.end(), [&](const Observed& framework) {
    const Library* library = framework.library(soname.stem());
    return library == nullptr || !library->file || contains(library->file->path, "-packages/nvidia/");
  });
}

/// Where wheels have overwritten a library, that is the cause and the library's own finding only a consequence.
void fold_into_wheels(Findings& findings, const Report& report) {
  const auto mixed = std::find_if(findings.begin(), findings.end(),
                                  [](const Finding& f) { return f.id == FindingId::mixed_cuda_packages; });
  if (mixed == findings.end()) return;
  Finding cause = *mixed;
  findings.erase(mixed);
  std::erase_if(findings, [&](const Finding& finding) {
    const auto overwritten = [&](const std::string& subject) {
      const NvidiaLibrary* row = report.knowledge->nvidia.library(Soname(subject));
      return row != nullptr && has(cause.subjects, row->head) && loads_from_wheel(report, Soname(subject));
    };
    const bool follows = !finding.package &&
                         (finding.id == FindingId::library_wrong_major || finding.id == FindingId::library_shadowed) &&
                         std::all_of(finding.subjects.begin(), finding.subjects.end(), overwritten);
    if (follows) {
      cause.severity = std::max(cause.severity, finding.severity);
      append(cause.notes, finding.notes);
    }
    return follows;
  });
  findings.push_back(std::move(cause));
}

}  // namespace

bool is_cpu_side_dependency(const Component& component, const Report& report) {
  return component.kind == BuildKind::cpu && component.origin.transitive && has_gpu_engine(report);
}

void diagnose(Report& report) {
  Findings findings = report.unread.empty() ? target_findings(report) : withhold_verdicts(report);
  append(findings, fix_findings(report));
  append(findings, host_findings(report));
  for (Observed& framework : report.frameworks) {
    framework.basis = basis_of(framework);
    Findings own = report.unread.empty() ? framework_findings(framework, report) : Findings();
    if (framework.trial) apply_trial(framework, own, report);
    for (Finding& finding : own) finding.framework = framework.name;
    append(findings, own);
  }
  for (Observed& package : report.packages) {
    package.basis = basis_of(package);
    Findings own = report.unread.empty() ? package_findings(package, false, report) : Findings();
    if (package.trial && report.unread.empty())
      (package.trial->only_imported() ? apply_import : apply_trial)(package, own, report);
    for (Finding& finding : own) finding.package = package.name;
    append(findings, own);
  }
  if (report.unread.empty() && gpu_matters(report)) {
    append(findings, conflict_findings(report));
    append(findings, shared_memory_findings(report));
  }
  fold_into_wheels(findings, report);
  sort_by_severity(findings);
  report.findings = std::move(findings);
}

}  // namespace gpuprep
