#include "launch/exec.h"

#include <unistd.h>

#include <utility>

#include "base/process.h"

namespace gpuprep {

Error exec_command(const Strings& command, const Environment& environment) {
  if (command.empty()) return Error{"there is no command to run"};
  const Strings entries = environment.entries();
  std::vector<char*> variables = c_strings(entries);
  // execvpe would search this process's PATH rather than the command's.
  char** const own = std::exchange(environ, variables.data());
  execvp(command.front().c_str(), c_strings(command).data());
  const int code = errno;
  environ = own;
  return fail_system("run", command.front(), code).value();
}

int start_failure_status(const Error& error) {
  if (error.system_code == 0) return 125;
  return error.system_code == ENOENT ? 127 : 126;
}

}  // namespace gpuprep
