#include "engine/trials.h"
#include "vendors/nvidia/mask.h"

namespace gpuprep {

Result<Report> examine(const DoctorRequest& request, const Context& context) {
  const Launch launch = see_through(request.target.command, context.environment, *context.files, context.spawn);
  const auto started = RepairLoop::start(request, launch, context);
  if (!started) return failure_of(started);
  RepairLoop& loop = **started;
  RepairResult proven = loop.result();
  VariableChanges changes;
  if (request.backend == Backend::cpu) changes.push_back({mask_variable, "-1", ""});
  Findings untried;
  for (size_t i = 0; i < proven.after.frameworks.size(); ++i) {
    const FrameworkReport& framework = proven.after.frameworks[i];
    if (request.verify && framework.build.native) {
      untried.push_back({FindingId::not_checked,
                         Severity::warning,
                         formatted("{} was not tried", framework.build.title),
                         {"--verify tries Python frameworks, and never starts your own program"},
                         {},
                         framework.build.name});
    } else if (request.verify || is_in_doubt(framework, proven.after) ||
               is_in_doubt(proven.before.frameworks[i], proven.before)) {
      const TrialPurpose purpose = request.verify ? TrialPurpose::verify : TrialPurpose::recall;
      if (auto tried = try_framework(loop, framework, proven.after, changes, purpose); !tried) return failure_of(tried);
    }
  }
  if (!loop.trials.empty()) proven = loop.result();
  append(proven.before.findings, untried);
  return std::move(proven.before);
}

}  // namespace gpuprep
