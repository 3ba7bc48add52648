#pragma once

#include "base/text.h"

// The rows of knowledge/commands.toml, which describes each field.
namespace gpuprep {

struct Starter {
  Strings names;
  size_t operands = 0;
  bool is_remote = false;
  bool changes_user = false;
  bool asks_slurm = false;
};

struct CommandData {
  Strings utilities;
  Strings questions;
  Strings host_commands;
  Strings shell_changers;
  Strings containers;
  Strings hands_off;           ///< Patterns of the programs that have their work done by another process.
  Strings job_variables;       ///< Patterns.
  Strings module_setup_files;  ///< Patterns.
  std::vector<Starter> starters;
};

/// Parses the built-in file at the first call.
const CommandData& command_data();
/// Whether a command's name or path means one of the `utilities` or `questions`, such as `sleep` or `nvidia-smi`.
bool is_utility(const std::string& command);
/// The starter that a command's name or path means, if any.
const Starter* starter_named(const std::string& command);

}  // namespace gpuprep
