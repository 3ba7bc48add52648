#include "report/shell.h"

#include "report/json.h"

namespace gpuprep {
namespace {

std::string fish_line(const VariableChange& change) {
  if (!change.value) return formatted("set -e {};\n", change.name);
  return formatted("set -gx {} '{}';\n", change.name,
                   replace_all(replace_all(*change.value, "\\", "\\\\"), "'", "\\'"));
}

Result<std::string> csh_line(const VariableChange& change) {
  if (!change.value) return formatted("unsetenv {};\n", change.name);
  if (contains(*change.value, "\n")) return fail("csh cannot be given {}, which holds a line break", change.name);
  // History substitution reaches even into single quotes.
  return formatted("setenv {} '{}';\n", change.name,
                   replace_all(replace_all(*change.value, "'", "'\\''"), "!", "'\\!'"));
}

/// Parsers of .env files agree only on bare words and single quotes, so a value that needs more is refused.
Result<std::string> dotenv_line(const VariableChange& change) {
  const std::string value = change.value.value_or("");
  if (value.empty() || shell_quote(value) == value) return formatted("{}={}\n", change.name, value);
  if (value.find_first_of("'\n\\") == std::string::npos && !contains(value, "${"))
    return formatted("{}='{}'\n", change.name, value);
  if (value.find_first_of("\"\n\\$`") == std::string::npos) return formatted("{}=\"{}\"\n", change.name, value);
  return fail("readers of dotenv files would not agree on the value of {}; use --format json", change.name);
}

Result<std::string> change_line(const VariableChange& change, const std::string& format) {
  if (format == "fish") return fish_line(change);
  if (format == "csh") return csh_line(change);
  if (format == "dotenv") return dotenv_line(change);
  return change.value ? formatted("export {}={};\n", change.name, shell_quote(*change.value))
                      : formatted("unset {};\n", change.name);
}

}  // namespace

Result<std::string> render_changes(const VariableChanges& changes, const std::string& format) {
  if (format == "json") {
    Json json{{"schema", json_schema}, {"variables", Json::object()}};
    for (const VariableChange& change : changes) json["variables"][change.name] = or_null(change.value);
    return dump(json, false);
  }
  std::string text;
  for (const VariableChange& change : changes) {
    const auto line = change_line(change, format);
    if (!line) return failure_of(line);
    text += *line;
  }
  return text;
}

std::string failing_command(const std::string& format) {
  return format == "json" || format == "dotenv" ? "" : "false;\n";
}

std::string render_plan(const Plan& plan, const Style& style) {
  std::string text;
  const auto add = [&](const char* verb, const std::string& what, const std::string& reason) {
    text += style.paint(Tone::info, verb) + " " + printable(what) + "\n";
    if (!reason.empty()) text += style.paragraph("    ", reason, 4, Tone::faint);
  };
  for (const Symlink& link : plan.directory.links()) add("link", link.name + " -> " + link.target, link.reason);
  for (const std::string& path : plan.directory.preload) add("load", path, "");
  for (const VariableChange& change : plan.changes) {
    add(change.value ? "set" : "unset", change.name + (change.value ? "=" + shell_quote(*change.value) : ""),
        change.reason);
  }
  return text;
}

}  // namespace gpuprep
