#pragma once

#include "knowledge/knowledge.h"
#include "loader/model.h"
#include "python/interpreter.h"
#include "targets/context.h"

namespace gpuprep {

/// The program to examine, and the components in it.
struct Program {
  /// What `doctor` was given in the place of a command.
  enum class Operand { command, directory, script };

  std::shared_ptr<const Knowledge> knowledge;  ///< What the components point into.
  std::optional<PythonCall> call;
  std::shared_ptr<const Python> python;
  PathFix fix;
  Strings late_fixes;  ///< The components whose fix has come too late for a live process. `fix` lacks their entries.
  std::string interrupted_fix;
  std::string python_problem;
  std::string pending_runner;
  std::vector<Component> frameworks;  ///< The frameworks, and native programs.
  std::vector<Component> packages;
  Strings asked;       ///< The names of the frameworks that were asked about; none for all.
  Strings imported;    ///< The names of those that a live process has imported or loaded already.
  ProcessStart start;  ///< Of a new process of the program.
  Operand operand = Operand::command;
  bool on_path = false;       ///< Nothing names the interpreter, and it is the first on `PATH`.
  bool wrapped = false;       ///< A wrapper script sets LD_LIBRARY_PATH, so ours may not arrive.
  bool only_a_guess = false;  ///< The command is something else, which may or may not start this interpreter.

  /// Whether it has anything to compute on a GPU with.
  bool has_engine() const {
    return !frameworks.empty() ||
           std::any_of(packages.begin(), packages.end(), [](const Component& one) { return one.standalone; });
  }
};

/// Decides which program a target means, asks its interpreter, and reads its frameworks' files. `launch` is that of
/// the target's command, and `context` has its variables.
Result<Program> find_program_to_examine(const Target& target, const Launch& launch, const Context& context,
                                        ObjectCache& cache);

/// The command that would apply repairs to the program. It goes into reports, so it has `...` for the arguments.
Strings run_command_for(const Target& target, const Program& program, const Filesystem& files);

/// A file of the environment's own, by its path inside that. There is none for any other file.
std::optional<std::string> path_in_environment(const Python& python, const Filesystem& files, const std::string& path);

}  // namespace gpuprep
