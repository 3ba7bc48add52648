// The pipeline of `doctor`: observe the target, search for a repair, try what is in doubt, and advise.
#include "advice/advise.h"
#include "engine/assign.h"
#include "engine/engine.h"
#include "engine/trials.h"
#include "packages/trial.h"
#include "rules/admission.h"

namespace gpuprep {
namespace {

/// A package whose parent cannot be imported would only fail again.
bool is_worth_trying(const Component& component, const Examination& examination) {
  if (!component.is_package()) return !component.is_native();
  if (!has_trial(component) || (component.parent && component.parent->package.empty())) return false;
  const auto tried = component.parent ? examination.trials().find(component.parent->name) : examination.trials().end();
  if (tried == examination.trials().end()) return true;
  const std::optional<Trial>& trial = tried->second.as_is;
  return !trial || !trial->failed() || trial->stage != Stage::importing;
}

}  // namespace

Result<Report> report_of(Examination& examination) {
  const DoctorRequest& request = examination.request();
  const VariableChanges changes =
      request.backend == Backend::cpu ? hiding_changes(examination.context(), "") : VariableChanges();
  RepairResult proven = examination.result();
  for (const Observed* component : proven.after.all()) {
    const bool in_doubt =
        is_in_doubt(*component, proven.after) || is_in_doubt(*proven.before.named(component->name), proven.before);
    if (!(request.verify || in_doubt) || !is_worth_trying(*component, examination)) continue;
    const auto tried = try_component(examination, *component, proven.after, changes,
                                     request.verify ? TrialPurpose::verify : TrialPurpose::from_cache);
    if (!tried) return failure_of(tried);
  }
  Report report = examination.trials().empty() ? std::move(proven.before) : examination.result().before;
  for (Finding& finding : report.findings) {
    // `run` names the same GPUs by number, where the driver confirms that this is safe.
    if (finding.id == FindingId::mask_uuid_unsupported && report.scope == Scope::here)
      finding.repairable = may_mask_by_number(report.host, examination.probing());
  }
  return report;
}

Result<Report> examine(const DoctorRequest& request, const Context& context) {
  auto examination = Examination::of(open_target(request, context), request);
  if (!examination) return failure_of(examination);
  auto report = report_of(*examination);
  if (report) advise(*report, *examination->context().files, examination->context().platform);
  return report;
}

}  // namespace gpuprep
