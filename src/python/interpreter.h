#pragma once

#include "fs/cached.h"
#include "model/component.h"
#include "model/request.h"
#include "python/discovery.h"

namespace gpuprep {

/// What an interpreter says of itself.
struct PythonAnswer {
  Python python;
  std::string binary;        ///< The executable that really runs, behind any link or wrapper script.
  std::string library_path;  ///< The loader's variables as it received them, which a wrapper may have changed.
  std::string preload;
  Strings libraries;  ///< The shared libraries that it has loaded before any import.
  Strings sources;    ///< The Python files that start-up ran, and the user's site directory.
};

/// The directory that the call puts first on `sys.path`; empty if none.
std::string script_directory(const Filesystem& files, const PythonCall& call, const Environment& environment);
/// Asks where `modules` are, and returns the text of the answer. It imports none of them and writes nothing.
/// `meanwhile` is called while the interpreter starts.
Result<std::string> ask_python(const Filesystem& files, const Spawn& spawn, const PythonCall& call,
                               const Strings& modules, const Environment& environment,
                               const std::function<void()>& meanwhile = {});
PythonAnswer read_python_answer(const Filesystem& files, const PythonCall& call, std::string_view text);
/// The files that could change an answer, present or not. Directories whose names matter end in a slash.
Strings answer_inputs(const CachedFilesystem& files, const PythonCall& call, const PythonAnswer& answer);

/// The calling interpreter, from its own `sys.path`.
Python live_python(const Filesystem& files, const LiveProcess& live, const Strings& modules);

/// The fields that an interpreter would give `ask_python`, worked out from its files as getpath.py and site.py do. It
/// knows nothing of code that runs at start-up.
Result<Strings> static_sys_path(const Filesystem& files, const PythonCall& call, const std::string& first_path,
                                const Strings& modules, const Environment& environment);

}  // namespace gpuprep
