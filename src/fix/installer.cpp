#include "fix/installer.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/process.h"
#include "fs/real.h"
#include "remedy/help.h"

namespace gpuprep {

Result<void> run_installer(const Strings& command, const Environment& environment, int lock) {
  const auto program = real_filesystem().find_program(command.front(), environment);
  if (!program) return failure_of(program);
  const Descriptor inherited(fcntl(lock, F_DUPFD, STDERR_FILENO + 1));
  // Unlike an ignored signal, a handled one is back to its default in the child.
  const auto usual = std::signal(SIGINT, [](int) {});
  const auto pid = start_tool(*program, command, environment, STDERR_FILENO);
  int status = 0;
  while (pid && waitpid(*pid, &status, 0) < 0 && errno == EINTR) continue;
  std::ignore = std::signal(SIGINT, usual);
  if (!pid) return failure_of(pid);
  if (status == 0) return {};
  Finished finished;
  finished.take_status(status);
  return fail("`{}` {}", shell_command(command), finished.describe());
}

Strings resolving_command(const Remedy& step) {
  const auto* install = std::get_if<Remedy::Install>(&step.action);
  Strings command = command_of(step);
  const auto* other = std::get_if<Remedy::Command>(&step.action);
  if (install == nullptr) return other != nullptr && other->before_resolving ? command : Strings();
  const PackageManager& manager = install->manager;
  const bool uv = manager.installer == Installer::uv;
  const bool edits_project = !manager.project.empty() && !(uv && install->force);
  if (install->offline || (edits_project && install->force)) return {};
  command.emplace_back(!edits_project ? "--dry-run" : uv ? "--no-sync" : "--no-install");
  return command;
}

Environment installer_variables(Environment environment, const std::string& python) {
  for (const char* name : {"CONDA_ALWAYS_YES", "MAMBA_ALWAYS_YES", "PIP_NO_INPUT"}) environment.set(name, "true");
  // A project's environment would be made afresh for the Python that its .python-version names.
  environment.set("UV_PYTHON", python);
  // In a shell, conda and micromamba are often functions that call these.
  for (const char* name : {"CONDA_EXE", "MAMBA_EXE"}) {
    if (const auto path = environment.get(name))
      environment.set("PATH", environment.text("PATH") + ":" + paths::parent(*path));
  }
  return environment;
}

}  // namespace gpuprep
