#include "fix/installer.h"

#include <fcntl.h>
#include <spawn.h>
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
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const Descriptor inherited(fcntl(lock, F_DUPFD, STDERR_FILENO + 1));
  // Unlike an ignored signal, a handled one is back to its default in the child.
  const auto usual = std::signal(SIGINT, [](int) {});
  pid_t pid = -1;
  const Strings entries = environment.entries();
  const int code =
      posix_spawn(&pid, program->c_str(), &actions, nullptr, c_strings(command).data(), c_strings(entries).data());
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  while (code == 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
  std::ignore = std::signal(SIGINT, usual);
  if (code != 0) return fail_system("run", *program, code);
  if (status == 0) return {};
  Finished finished;
  (WIFSIGNALED(status) ? finished.signal : finished.exit_status) =
      WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
  return fail("`{}` {}", shell_command(command), finished.describe());
}

Strings resolving_command(const Remedy& step) {
  const auto* install = std::get_if<Remedy::Install>(&step.action);
  Strings command = command_of(step);
  if (install == nullptr) return has(command, "system-requirements") ? command : Strings();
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
