#include "report/doctor.h"
#include "cli/commands.h"
#include "engine/engine.h"
#include "report/json.h"
#include "report/other_machine.h"
#include "report/srun_chunks.h"

namespace gpuprep {
namespace {

std::string doctor_output(const Report& report, const Invocation& invocation, const Context& context,
                          const Console& console) {
  if (invocation.json) {
    const std::string json = public_json(report_json(report), console.indents_json());
    return !console.indents_json() && context.environment.get("SLURM_STEP_ID") ? with_chunk_checksums(json) : json;
  }
  if (!console.quiet()) return render_report(report, console.output_style(), console.verbose());
  std::string text;
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::info) text += render_finding(finding, console.output_style());
  }
  return text;
}

}  // namespace

Result<DoctorRequest> doctor_request(const Invocation& invocation) {
  DoctorRequest request{invocation.request.target, invocation.request.backend};
  request.verify = invocation.verify;
  request.subject = invocation.subject;
  if (invocation.build_only) request.scope = Scope::build_only;
  return judged_against(std::move(request), invocation.against);
}

Result<int> doctor_command(const Invocation& invocation, const Context& context, const Console& console) {
  auto report = doctor_request(invocation).and_then([&](const auto& request) { return examine(request, context); });
  if (!report) return failure_of(report);
  const int status = apply_exit_policy(invocation.exit_policy, report->findings);
  return Console::print(doctor_output(*report, invocation, context, console)).map([&] { return status; });
}

}  // namespace gpuprep
