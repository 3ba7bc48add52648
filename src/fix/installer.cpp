#include "fix/installer.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/process.h"
#include "base/secrets.h"
#include "fix/files.h"
#include "fs/real.h"

namespace gpuprep {
namespace {

void use_roots_own_caches(Environment& environment, const std::string& prefix) {
  const passwd* root = geteuid() == 0 ? getpwuid(0) : nullptr;  // NOLINT(concurrency-mt-unsafe)
  if (root == nullptr) return;
  const auto is_anothers = [](const std::string& path) {
    return real_filesystem().status(path).value_or(FileStatus()).owner != 0;
  };
  const std::string caches = formatted("{}/.cache", root->pw_dir);
  const bool has_anothers_home = is_anothers(environment.text("HOME"));
  if (has_anothers_home) environment.set("XDG_CACHE_HOME", caches);
  for (const char* name : {"PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PIXI_CACHE_DIR"}) {
    if (is_anothers(environment.text(name))) environment.set(name, std::nullopt);
  }
  // conda keeps its downloads in its own installation, or else in HOME, and its list of environments in HOME.
  if (has_anothers_home || is_anothers(prefix)) environment.set("CONDA_PKGS_DIRS", caches + "/conda/pkgs");
  if (has_anothers_home) environment.set("CONDA_REGISTER_ENVS", "false");
}

}  // namespace

Result<void> run_installer(const Strings& command, const Environment& environment,
                           const std::vector<int>& descriptors) {
  const auto program = real_filesystem().find_program(command.front(), environment);
  if (!program) return failure_of(program);
  std::vector<Descriptor> inherited;
  for (const int descriptor : descriptors) inherited.emplace_back(fcntl(descriptor, F_DUPFD, STDERR_FILENO + 1));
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
  return fail("`{}` {}", without_credentials(shell_command(command)), finished.describe());
}

Environment installer_variables(Environment environment, const Python& python) {
  for (const char* name : {"CONDA_ALWAYS_YES", "MAMBA_ALWAYS_YES", "PIP_NO_INPUT", "POETRY_NO_INTERACTION"})
    environment.set(name, "true");
  // pip runs from the environment, and must not fill it with its own bytecode.
  environment.set("PYTHONDONTWRITEBYTECODE", "1");
  for (const char* name : {"PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "UV_FROZEN", "UV_LOCKED", "UV_NO_SYNC"})
    environment.set(name, std::nullopt);
  // A project's environment would be made afresh for the Python that its .python-version names.
  environment.set("UV_PYTHON", python.executable);
  if (python.installer == Installer::uv && !python.project.empty())
    environment.set("UV_PROJECT_ENVIRONMENT", python.prefix);
  if (python.installer == Installer::poetry) {
    environment.set("VIRTUAL_ENV", python.prefix);
    // Poetry ignores the active environment while conda's base is active too.
    environment.set("CONDA_DEFAULT_ENV", std::nullopt);
  }
  // In a shell, conda and micromamba are often functions that call these.
  for (const char* name : {"CONDA_EXE", "MAMBA_EXE"}) {
    if (const auto path = environment.get(name))
      environment.set("PATH", environment.text("PATH") + ":" + paths::parent(*path));
  }
  use_roots_own_caches(environment, python.prefix);
  return environment;
}

Result<Environment> held_to_plan(Environment environment, const PackageChanges& plan, const std::string& scratch) {
  std::string text;
  for (const PackageChange& change : plan) {
    if (!change.conda && !change.to.empty() && change.to != PackageChange::from_source)
      text += formatted("{}=={}\n", change.name, change.to);
  }
  const std::string path = scratch + "/constraints.txt";
  for (const char* name : {"PIP_CONSTRAINT", "UV_CONSTRAINT"})
    environment.set(name, std::string(trim(environment.text(name) + " " + path)));
  return changing_files([&] { write_whole(path, text); }).map([&] { return std::move(environment); });
}

Result<ScratchDirectory> ScratchDirectory::make(const Environment& environment) {
  // Installers split the variables that name constraints files at blanks.
  std::string parent = real_filesystem().real_path(environment.text("TMPDIR"));
  if (!parent.starts_with('/') || words(parent).size() != 1 || !real_filesystem().is_directory(parent))
    parent = real_filesystem().real_path("/tmp");
  std::string path = parent + "/gpuprep-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return fail_system("write in", parent);
  return ScratchDirectory(std::move(path));
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  if (!path_.empty()) disk::remove_all(path_, ignored);
}

}  // namespace gpuprep
