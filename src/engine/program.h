#pragma once

#include "engine/context.h"
#include "knowledge/knowledge.h"
#include "loader/model.h"
#include "python/interpreter.h"

namespace gpuprep {

/// The program to examine, and the builds in it.
struct Program {
  /// What `doctor` was given in the place of a command.
  enum class Operand { command, directory, script };

  std::shared_ptr<const Knowledge> knowledge;  ///< What the builds point into.
  std::optional<PythonCall> call;
  std::shared_ptr<const Python> python;
  PathFix fix;
  Strings late_fixes;  ///< The builds whose fix has come too late for a live process. `fix` lacks their entries.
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

  /// By its place in `Report::all`.
  Component& component_at(size_t index) {
    return index < frameworks.size() ? frameworks[index] : packages[index - frameworks.size()];
  }
  bool is_asked_about(const Component& component) const {
    return asked.empty() || has(asked, component.parent ? component.parent->data->name : component.name);
  }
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

}  // namespace gpuprep
