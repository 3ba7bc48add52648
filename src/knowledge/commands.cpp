#include "knowledge/commands.h"

#include "knowledge/row.h"

namespace gpuprep {
namespace {

CommandData read_command_data() {
  CommandData data;
  read_built_in_rows("commands.toml", [&](Row& file) {
    file.each("commands", [&](Row& row) {
      append(data.utilities, row.texts("utilities"));
      append(data.questions, row.texts("questions"));
      append(data.host_commands, row.texts("host_commands"));
      append(data.shell_changers, row.texts("shell_changers"));
      append(data.containers, row.texts("containers"));
      append(data.hands_off, row.texts("hands_off"));
      append(data.job_variables, row.texts("job_variables"));
      append(data.module_setup_files, row.texts("module_setup_files"));
    });
    file.each("starter", [&](Row& row) {
      data.starters.push_back({row.texts("names"), static_cast<size_t>(row.integer("operands").value_or(0)),
                               row.flag("remote"), row.flag("changes_user"), row.flag("asks_slurm")});
    });
  });
  return data;
}

}  // namespace

const CommandData& command_data() {
  static const CommandData data = read_command_data();
  return data;
}

bool is_utility(const std::string& command) {
  return has(command_data().utilities, paths::name(command)) || has(command_data().questions, paths::name(command));
}

const Starter* starter_named(const std::string& command) {
  for (const Starter& starter : command_data().starters) {
    if (has(starter.names, paths::name(command))) return &starter;
  }
  return nullptr;
}

}  // namespace gpuprep
