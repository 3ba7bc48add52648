#include <unistd.h>

#include "cli/commands.h"
#include "fs/real.h"
#include "report/doctor.h"
#include "report/json_splitter.h"

namespace gpuprep {
namespace {

Result<Report> read_node(const std::string& source) {
  const auto input = open_input(source);
  if (!input) return failure_of(input);
  std::string text(document_limit_bytes + 1, '\0');
  size_t size = 0;
  for (ssize_t count = 1; count != 0 && size < text.size(); size += static_cast<size_t>(std::max<ssize_t>(count, 0))) {
    count = read(input->get(), text.data() + size, text.size() - size);
    if (count < 0 && errno != EINTR) return fail_system("read", source);
  }
  if (size == text.size()) return fail("{} is longer than {}", source, format_bytes(document_limit_bytes));
  text.resize(size);
  return read_saved_report(text).map_error([&](const Error& error) { return Error{source + " " + error.message}; });
}

std::string doctor_output(const Report& report, const Invocation& invocation, const Context& context,
                          const Console& console) {
  if (invocation.json) {
    const std::string json = dump(report_json(report), console.indents_json());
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

Result<int> doctor_command(const Invocation& invocation, const Context& context, const Console& console) {
  DoctorRequest question{invocation.request.target, invocation.request.backend};
  question.verify = invocation.verify;
  if (invocation.build_only) question.scope = Scope::build_only;
  if (invocation.against) {
    auto node = read_node(*invocation.against);
    if (!node) return failure_of(node);
    question.scope = Scope::against;
    question.saved = std::move(*node);
  }
  const auto report = examine(question, context);
  if (!report) return failure_of(report);
  return Console::print(doctor_output(*report, invocation, context, console)).map([&] {
    return report->exit_status();
  });
}

}  // namespace gpuprep
