#include "launch/policy.h"

#include "base/paths.h"

namespace gpuprep {
namespace {

using Names = std::initializer_list<std::string_view>;

/// A shell with neither a script nor `-c` reads commands, and does job control on the terminal of its standard error.
bool is_interactive_shell(const Strings& command) {
  const Names shells{"sh", "ash", "dash", "bash", "zsh", "ksh", "mksh", "csh", "tcsh", "fish", "nu", "xonsh"};
  if (!has(shells, paths::name(command.front()))) return false;
  for (size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i];
    if (has(Names{"--rcfile", "--init-file", "-o", "-O"}, word)) {
      ++i;
    } else if (!word.starts_with('-')) {
      return false;
    } else if (word == "--interactive" || (!word.starts_with("--") && contains(word, "i"))) {
      return true;
    }
  }
  return true;
}

bool takes_terminal(const Strings& command) {
  const Names programs{"less",  "more",   "most",   "man", "vi",       "vim",   "nvim", "nano",
                       "emacs", "tmux",   "screen", "top", "htop",     "nvtop", "gdb",  "lldb",
                       "watch", "salloc", "ssh",    "su",  "cuda-gdb", "nvitop"};
  const std::string name = paths::name(command.front());
  return has(programs, name) || (name == "srun" && has(command, "--pty")) || is_interactive_shell(command);
}

bool is_noisy(const FrameworkReport& framework) { return framework.build.quirks.noisy; }

}  // namespace

bool worth_filtering(const Strings& command, const Report& report) {
  return !command.empty() && !takes_terminal(command) &&
         std::any_of(report.frameworks.begin(), report.frameworks.end(), is_noisy);
}

}  // namespace gpuprep
