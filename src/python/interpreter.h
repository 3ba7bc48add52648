#pragma once

#include "base/process.h"
#include "model/package.h"
#include "model/request.h"

namespace gpuprep {

/// How a Python interpreter is started.
struct PythonCall {
  std::string executable;
  Strings options{};                        ///< Those that change where it looks: -E, -I, -P, -s, -S.
  std::optional<std::string> first_path{};  ///< The script's directory, or the working directory for -c and -m.
};

/// The interpreter that the command at `path` is, or that its `#!` line names.
std::optional<PythonCall> python_of_command(const Filesystem& files, const std::string& path, const Strings& command,
                                            const Environment& environment);
/// The interpreter that `--python` names: a file, a name on `PATH` or an environment's directory.
Result<std::string> python_named(const Filesystem& files, const std::string& name, const Environment& environment);
/// The first `python` or `python3` on `PATH`.
std::optional<std::string> default_python(const Filesystem& files, const Environment& environment);

/// What an interpreter says of itself.
struct PythonAnswer {
  Python python;
  std::string binary;        ///< The executable that really runs, behind any link or wrapper script.
  std::string library_path;  ///< The loader's variables as it received them, which a wrapper may have changed.
  std::string preload;
  Strings libraries;  ///< Those that it has loaded before any import.
};

/// Asks where `modules` are. It imports none of them and writes nothing.
Result<PythonAnswer> ask_python(const Filesystem& files, const Spawn& spawn, const PythonCall& call,
                                const Strings& modules, const Environment& environment);

/// The calling interpreter, from its own `sys.path`.
Python live_python(const Filesystem& files, const LiveProcess& live, const Strings& modules);

}  // namespace gpuprep
