#pragma once

#include "base/environment.h"
#include "model/machine.h"

namespace gpuprep {

/// One variable to set or, with no value, to unset.
struct VariableChange {
  std::string name;
  std::optional<std::string> value;
  std::string reason;

  bool operator==(const VariableChange&) const = default;
};

using VariableChanges = std::vector<VariableChange>;

inline Environment changed(Environment environment, const VariableChanges& changes) {
  for (const VariableChange& change : changes) environment.set(change.name, change.value);
  return environment;
}

struct Symlink {
  std::string name;  ///< Relative to the link directory.
  std::string target;
  std::string reason;

  bool operator==(const Symlink&) const = default;
};

/// The flag in `XLA_FLAGS` that names a directory of tools.
constexpr std::string_view xla_data_flag = "--xla_gpu_cuda_data_dir=";

/// The cached directory through which a repair reaches the right files.
struct LinkDirectory {
  std::string path{};  ///< Its name follows from the rest.
  std::vector<Symlink> libraries{};
  Strings preload{};              ///< These files are loaded by full path, in this order.
  std::string preload_program{};  ///< They are loaded only in this executable.
  std::vector<Symlink> tools{};
  Strings tool_variables{};     ///< These must name the tools, since their frameworks overrule `XLA_FLAGS`.
  VariableChanges variables{};  ///< What the repair sets beside them.

  std::vector<Symlink> links() const {
    std::vector<Symlink> all = tools;
    append(all, libraries);
    return all;
  }
  bool has_files() const { return !libraries.empty() || !tools.empty() || !preload.empty(); }
  bool empty() const { return !has_files() && variables.empty(); }
};

/// A GPU or MIG instance that the program is given.
struct GivenDevice {
  GpuIndex index{};  ///< Of the card.
  Uuid uuid;
  std::string name;
  std::optional<uint64_t> memory_total_bytes;
  std::optional<uint64_t> memory_free_bytes;
  std::optional<uint64_t> share_bytes;  ///< What the program may use, if not all.
};

/// Everything to change before the program starts.
struct Plan {
  VariableChanges changes;
  LinkDirectory directory;
  Strings load_now;                  ///< For a live process: files to load by full path, in this order.
  std::vector<GivenDevice> devices;  ///< In the order that the program will number them.
};

}  // namespace gpuprep
