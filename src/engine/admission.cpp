#include "engine/admission.h"

#include "rules/diagnose.h"
#include "rules/faults.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

/// The gravest finding on a framework, or else on the host.
std::string reason_for(const Observed& framework, const Report& report) {
  for (const Severity least : {Severity::error, Severity::warning, Severity::info}) {
    for (const Finding& finding : report.findings) {
      if (finding.severity >= least && has(Strings{"", framework.name}, finding.owner())) {
        return finding.message;
      }
    }
  }
  return "its verdict is " + std::string(name_of(framework.verdict));
}

/// The finding that says that there is no GPU, or that none was granted: neither is a fault.
const Finding* absence_of_gpus(const Report& report) {
  for (const Finding& finding : report.findings) {
    const bool given_none = finding.id == FindingId::container_without_gpu && finding.subjects.empty();
    if (finding.owner().empty() &&
        (finding.id == FindingId::no_gpu || finding.id == FindingId::gpus_hidden || given_none)) {
      return &finding;
    }
  }
  return nullptr;
}

bool wants_no_gpu(const Observed& framework) {
  return framework.verdict == Verdict::cpu && (framework.kind == BuildKind::cpu || framework.settings.selects_cpu);
}

std::string framework_notice(const Observed& framework, const Report& report, bool only_a_guess) {
  const std::string title = framework.title + (only_a_guess ? " in " + report.python->executable : "");
  const std::string reason = reason_for(framework, report);
  if (wants_no_gpu(framework)) return reason + "; it will use the CPU";
  if (framework.verdict == Verdict::unknown)
    return formatted("warning: {} was not checked; see `gpuprep doctor`", title);
  return formatted("warning: {} will {}: {}; see `gpuprep doctor`", title,
                   framework.verdict == Verdict::cpu ? "use the CPU" : "fail", reason);
}

bool is_at_fault(const Observed& framework, const Report& report) {
  return std::any_of(report.findings.begin(), report.findings.end(), [&](const Finding& finding) {
    return finding.severity == Severity::error && finding.owner() == framework.name;
  });
}

bool may_get_gpu(const Observed& engine, const Report& report) {
  const GpuRuntime& driver = driver_of(engine, report.host);
  const bool may_have_gpu = !driver.devices.empty() || may_have_unseen_gpu(engine, driver, report.host);
  if (engine.verdict == Verdict::gpu || (engine.verdict == Verdict::unknown && may_have_gpu)) return true;
  // No trial of a package computes, so none could confirm what comes after the listing.
  const auto uses_gpu = [](const Observed& framework) { return framework.vendor().has_value(); };
  return engine.is_package() && engine.doubtful_stage == Stage::computing && engine.gpu_count > 0 &&
         std::none_of(report.frameworks.begin(), report.frameworks.end(), uses_gpu);
}

}  // namespace

bool is_about_a_trial(const Finding& finding, const Report& report) {
  const auto all = report.all();
  const auto tried = [&](const Observed* one) { return one->trial && one->name == finding.owner(); };
  return finding.severity == Severity::warning &&
         (finding.id == FindingId::prediction_wrong ||
          (finding.id == FindingId::not_checked && std::any_of(all.begin(), all.end(), tried)));
}

bool needs_trial(const Observed& framework, const Report& report, const Admission& admission) {
  const auto blames_it = [&](const Finding& finding) {
    return finding.severity == Severity::error &&
           (finding.owner() == framework.name || finding.id == FindingId::mixed_cuda_packages);
  };
  if (!report.absent_frameworks.empty()) return false;
  if (framework.is_package() && !(framework.standalone && admission.refusal)) return false;
  if (admission.refusal) return std::any_of(report.findings.begin(), report.findings.end(), blames_it);
  return framework.verdict == Verdict::unknown ||
         (framework.basis == Basis::untested && report.backend == Backend::gpu);
}

Admission admit(const Report& report, bool only_a_guess) {
  const std::vector<const Observed*> frameworks = report.engines();
  const Finding* absence = absence_of_gpus(report);
  const bool needs_gpu = report.backend == Backend::gpu;
  const bool on_cpu = report.backend == Backend::cpu || absence != nullptr;

  Admission admission;
  if (absence != nullptr) admission.notices.push_back(absence->message + "; running on the CPU");
  if (!report.python_problem.empty())
    admission.notices.push_back("warning: nothing was checked: " + report.python_problem);
  if (!report.pending_runner.empty()) {
    admission.notices.push_back(formatted(
        "warning: nothing was checked: `{}` will first make or change the environment", report.pending_runner));
  }
  for (const Finding& finding : report.findings) {
    if (is_about_a_trial(finding, report))
      admission.notices.push_back(formatted("warning: {} ({})", finding.message, join(finding.notes, "; ")));
  }
  for (const Observed& package : report.packages) {
    if (is_at_fault(package, report)) admission.notices.push_back(framework_notice(package, report, only_a_guess));
  }
  for (const Observed& framework : report.frameworks) {
    if (is_cpu_side_dependency(framework, report)) continue;
    if (framework.verdict == Verdict::gpu || (on_cpu && framework.verdict == Verdict::cpu)) continue;
    admission.notices.push_back(framework_notice(framework, report, only_a_guess));
  }
  const auto host_fault = std::find_if(report.findings.begin(), report.findings.end(), [](const Finding& finding) {
    return finding.owner().empty() && finding.id != FindingId::no_framework &&
           (finding.severity == Severity::error || finding.id == FindingId::not_checked);
  });
  const bool host_blamed = host_fault != report.findings.end();
  if (host_blamed && !on_cpu && report.frameworks.empty() &&
      (report.pending_runner.empty() || host_fault->severity == Severity::error))
    admission.notices.push_back("warning: " + host_fault->message);

  const bool may_work =
      std::any_of(frameworks.begin(), frameworks.end(), [&](const auto* one) { return may_get_gpu(*one, report); });
  const bool by_choice =
      !frameworks.empty() && !only_a_guess &&
      std::all_of(frameworks.begin(), frameworks.end(), [](const auto* one) { return wants_no_gpu(*one); });
  const bool host_broken = host_blamed && host_fault->severity == Severity::error;
  if (!report.absent_frameworks.empty() && report.python_problem.empty()) {
    admission.refusal = "the framework that was asked for is not there";
  } else if (!on_cpu && !by_choice && report.host.shows_only_failed(report.host.runtime_of(report.vendor))) {
    admission.refusal = "every GPU that the program would get is lost or needs a reset";
  } else if (may_work) {
    return admission;
  } else if (on_cpu || by_choice) {
    if (needs_gpu) admission.refusal = "a GPU is required, and the program would not get one";
  } else if (host_broken || (!frameworks.empty() && !only_a_guess)) {
    admission.refusal = "there is a GPU, but the program cannot use it";
  }
  return admission;
}

}  // namespace gpuprep
