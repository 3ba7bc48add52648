#include "report/fix.h"

#include "remedy/help.h"
#include "report/doctor.h"

namespace gpuprep {

std::string render_fix_step(const FixStep& step, const Style& style) {
  std::string text = style.paragraph("", "To cure", 0, Tone::strong);
  for (const Finding& finding : step.causes) {
    const std::string label = formatted("{}[{}]", name_of(finding.severity), name_of(finding.id));
    text += style.paragraph("  " + style.paint(tone_of(finding.severity), label) + ": ", finding.message, 6);
  }
  if (step.causes.empty()) text.clear();
  if (!step.paths) {
    text += style.paragraph("", "gpuprep will run this, and then repair any paths:", 0, Tone::strong);
    for (const Remedy& command : step.commands) text += "  " + printable(shell_command(command_of(command))) + "\n";
    return text + "\n";
  }
  const PathFix& fix = *step.paths;
  text += style.paragraph("",
                          formatted("gpuprep will {} {} and {}/ in {}", fix.entries.empty() ? "remove" : "write",
                                    PathFix::startup_file, PathFix::module, fix.site),
                          2, Tone::strong);
  for (const FixEntry& entry : fix.entries) {
    text += style.paragraph("  ", formatted("`import {}` will then use", entry.modules.front()), 4);
    for (const std::string& file : entry.files())
      text += "    " + style.paint(Tone::faint, file.starts_with(fix.site) ? file.substr(fix.site.size() + 1) : file) +
              "\n";
  }
  return text + "\n";
}

Json fix_json(const FixResult& result) {
  Json steps = Json::array();
  for (const FixStep& step : result.steps) {
    Json& entry = steps.emplace_back(Json{{"kind", step.paths ? "paths" : "install"},
                                          {"causes", Json::array()},
                                          {"remedies", Json::array()},
                                          {"fix", step.paths ? path_fix_json(*step.paths) : Json()}});
    for (const Finding& finding : step.causes) entry["causes"].push_back(name_of(finding.id));
    for (const Remedy& command : step.commands) entry["remedies"].push_back(remedy_json(command));
  }
  return {{"schema", json_schema},
          {"outcome", names_of_values(result.outcome).at(static_cast<size_t>(result.outcome))},
          {"error", or_null(result.problem)},
          {"steps", steps},
          {"report", report_json(result.report)}};
}

}  // namespace gpuprep
