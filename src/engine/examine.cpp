#include "advice/advise.h"
#include "engine/assign.h"
#include "engine/trials.h"
#include "packages/trial.h"
#include "vendors/nvidia/mask.h"

namespace gpuprep {

namespace {

/// A parent that cannot be imported would only fail again.
bool is_worth_trying(const Component& package, const RepairLoop& loop) {
  if (!has_trial(package) || (package.parent && package.parent->package.empty())) return false;
  const auto tried = package.parent ? loop.trials.find(package.parent->data->name) : loop.trials.end();
  if (tried == loop.trials.end()) return true;
  const std::optional<Trial>& trial = tried->second.as_is;
  return !trial || !trial->failed() || trial->stage != Stage::importing;
}

}  // namespace

Result<Report> examine(const DoctorRequest& request, const Context& context) {
  const Launch launch = see_through(request.target.command, context.environment, *context.files, context.spawn);
  const auto started = RepairLoop::start(request, launch, context);
  auto report = started.and_then([](const auto& loop) { return report_of(*loop); });
  if (report) advise(*report, *context.files, context.platform);
  return report;
}

Result<Report> report_of(RepairLoop& loop) {
  const DoctorRequest& request = loop.request();
  RepairResult proven = loop.result();
  VariableChanges changes;
  if (request.backend == Backend::cpu) changes = hiding_changes(loop.context(), "");
  Findings untried;
  const auto before = proven.before.all();
  const auto after = proven.after.all();
  for (size_t i = 0; i < after.size(); ++i) {
    const Observed& framework = *after[i];
    if (framework.is_package() && !is_worth_trying(framework, loop)) continue;
    if (request.verify && framework.is_native()) {
      untried.push_back({FindingId::not_checked,
                         Severity::warning,
                         formatted("{} was not tried", framework.title),
                         {"--verify tries Python frameworks, and never starts your own program"},
                         {},
                         framework.name});
    } else if (request.verify || is_in_doubt(framework, proven.after) || is_in_doubt(*before[i], proven.before)) {
      const TrialPurpose purpose = request.verify ? TrialPurpose::verify : TrialPurpose::recall;
      if (auto tried = try_framework(loop, framework, proven.after, changes, purpose); !tried) return failure_of(tried);
    }
  }
  if (!loop.trials.empty()) proven = loop.result();
  for (Finding& finding : proven.before.findings) {
    if (finding.id == FindingId::mask_uuid_unsupported && request.scope == Scope::here)
      finding.repairable = may_mask_by_number(proven.before.host, loop.probing());
  }
  append(proven.before.findings, untried);
  return std::move(proven.before);
}

}  // namespace gpuprep
