#pragma once

#include "engine/context.h"
#include "knowledge/knowledge.h"
#include "loader/model.h"
#include "python/interpreter.h"

namespace gpuprep {

/// The program to examine, and the builds in it.
struct Program {
  std::shared_ptr<const Knowledge> knowledge;  ///< What the builds point into.
  std::optional<PythonCall> call;
  std::optional<Python> python;
  std::string python_problem;
  std::vector<Build> builds;
  Strings imported;           ///< The names of those that a live process has imported or loaded already.
  ProcessStart start;         ///< Of a new process of the program.
  bool wrapped = false;       ///< A wrapper script sets LD_LIBRARY_PATH, so ours may not arrive.
  bool only_a_guess = false;  ///< The command is something else, which may or may not start this interpreter.
};

/// Decides which program a target means, asks its interpreter, and reads its frameworks' files.
Result<Program> find_program_to_examine(const Target& target, const Context& context, ObjectCache& cache);

}  // namespace gpuprep
