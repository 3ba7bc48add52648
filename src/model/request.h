#pragma once

#include "base/text.h"
#include "base/units.h"

namespace gpuprep {

enum class Backend { automatic, gpu, cpu };

/// The calling process, when it is itself the program to examine.
struct LiveProcess {
  std::optional<Strings> python_path{};  ///< `sys.path`; none in a native program.
  std::string python_prefix{};           ///< `sys.prefix`.
  std::string python_executable{};       ///< Only for install commands; empty in an embedded interpreter.
  Strings imported{};                    ///< The top-level modules in `sys.modules`.
  Strings finders{};                     ///< The names of the classes in `sys.meta_path`.
  bool cuda_started = false;             ///< It has initialised the driver, which reads the mask only then.
};

/// Which program to examine.
struct Target {
  std::optional<std::string> python{};
  Strings libraries{};
  Strings frameworks{};
  Strings command{};
  std::optional<LiveProcess> live{};
  bool exact_command =
      false;  ///< It is looked up as a shell would, even if a file here has the name of its first word.
};

/// How the GPUs are to be shared. The texts are as the user gave them, so every interface accepts the same forms.
struct Sharing {
  std::optional<std::string> devices{};  ///< "0,2", or UUIDs.
  bool per_rank = false;
  std::optional<std::string> rank{};       ///< "I/N".
  std::optional<std::string> tf_config{};  ///< The first port; empty for the default.
  std::optional<std::string> gpus{};       ///< "N" or "all".
  std::optional<std::string> memory{};     ///< A size or a percentage.
  std::optional<std::string> wait{};       ///< A duration; empty for no limit.

  bool reserves() const { return gpus || memory; }
  bool chooses() const { return reserves() || devices || per_rank || rank; }
};

/// What `run`, `env` or `setup()` is asked for.
struct SetupRequest {
  Target target{};
  Backend backend = Backend::automatic;
  Sharing sharing{};
  bool growth = true;
  bool check = true;     ///< Refuse where the prediction is bad.
  bool dry_run = false;  ///< Reserve and write nothing.
};

}  // namespace gpuprep
