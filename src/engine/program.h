#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/result.h"
#include "loader/model.h"
#include "python/interpreter.h"

namespace gpuprep {

/// The program to examine, and the builds in it.
struct Program {
  std::optional<PythonCall> call;
  std::optional<Python> python;
  std::string python_problem;
  std::vector<Build> builds;
  ProcessStart start;         ///< Of a new process of the program.
  bool wrapped = false;       ///< A wrapper script sets LD_LIBRARY_PATH, so ours may not arrive.
  bool only_a_guess = false;  ///< The command is something else, which may or may not start this interpreter.
};

/// Decides which program a target means, asks its interpreter, and reads its frameworks' files.
Result<Program> find_program_to_examine(const Target& target, const Environment& environment, FileStore& store);

}  // namespace gpuprep
