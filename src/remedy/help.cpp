#include "remedy/help.h"

#include "base/format.h"

namespace gpuprep {
namespace {

Strings manager_command(const PackageManager& manager, const std::string& verb) {
  if (manager.installer == Installer::conda)
    return {manager.program, verb, "-p", manager.environment, "-c", "conda-forge"};
  if (manager.installer == Installer::uv) return {manager.program, "pip", verb, "--python", manager.environment};
  return {manager.environment, "-m", manager.program, verb};
}

std::string variable_help(const Remedy::SetVariable& change, const Strings& values, const std::string& purpose) {
  using enum Remedy::SetVariable::Operation;
  if (change.operation == set) return formatted("{}: `export {}={}`", purpose, change.name, shell_quote(change.value));
  if (change.operation == unset) return formatted("{}: `unset {}`", purpose, change.name);
  if (change.operation == remove) return formatted("take {} off {}", change.value, change.name);
  if (change.name == "PATH") return formatted("put {} first on PATH", change.value);
  return formatted("add {} to {}", listing(values, 2), change.name);
}

/// For a remedy and its next steps.
std::string help_line(const Remedies& steps, const Finding& finding) {
  const Remedy& first = steps.front();
  if (std::holds_alternative<Remedy::Manual>(first.action)) return first.purpose;
  Strings commands;
  Strings values;
  for (const Remedy& step : steps) {
    if (const Strings command = command_of(step); !command.empty()) commands.push_back(shell_command(command));
    if (const auto* change = std::get_if<Remedy::SetVariable>(&step.action)) values.push_back(change->value);
  }
  if (const auto* change = std::get_if<Remedy::SetVariable>(&first.action))
    return variable_help(*change, values, first.purpose);
  if (!commands.empty()) return formatted("{}: `{}`", first.purpose, join(commands, " && "));
  if (finding.run_command.empty()) return "call gpuprep's setup() first, which repairs this";
  return formatted("let gpuprep repair it: `{}`", shell_command(finding.run_command));
}

}  // namespace

Strings command_of(const Remedy& remedy) {
  Strings command;
  if (const auto* install = std::get_if<Remedy::Install>(&remedy.action)) {
    command = manager_command(install->manager, "install");
    if (install->force) append(command, {"--force-reinstall", "--no-deps"});
    append(command, install->requirements);
  } else if (const auto* uninstall = std::get_if<Remedy::Uninstall>(&remedy.action)) {
    command = manager_command(uninstall->manager, "uninstall");
    if (uninstall->manager.installer == Installer::pip) command.emplace_back("-y");
    append(command, uninstall->packages);
  }
  return command;
}

Strings help_lines(const Finding& finding) {
  Strings lines;
  for (auto first = finding.remedies.begin(); first != finding.remedies.end();) {
    const auto last = std::find_if(first + 1, finding.remedies.end(),
                                   [](const Remedy& next) { return next.relation != Remedy::Relation::next_step; });
    lines.push_back((first->relation == Remedy::Relation::alternative ? "or " : "") +
                    help_line({first, last}, finding));
    first = last;
  }
  return lines;
}

}  // namespace gpuprep
