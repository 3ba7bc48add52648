#pragma once

#include <string_view>
#include <vector>

#include "base/environment.h"
#include "model/plan.h"
#include "packages/loading.h"

namespace gpuprep {

/// What a framework's file is given to look at.
struct Installation {
  const Python* python;  ///< Null for a native program.
  const Environment& environment;
  FileStore& store;
};

/// How a program is to use GPU memory.
struct MemoryPolicy {
  bool growth = true;
  std::vector<GivenDevice> devices;

  /// The smallest share of any device, if there is a limit.
  std::optional<uint64_t> share_bytes() const;
  /// The same as a part of that device's total, rounded down to four places.
  std::optional<std::string> fraction() const;
};

struct MemorySettings {
  VariableChanges changes;
  bool enforced = false;  ///< The changes hold the framework to its share.
};

/// Everything that gpuprep knows of one framework.
struct Framework {
  std::string_view name;
  std::string_view title;
  std::string_view module;
  /// Reads the installed files. `build` has its name, title and path.
  void (*describe)(Build& build, const Installation& installation);
  /// Loads what the import and the first use of a GPU would.
  void (*replay)(const Build& build, const Installation& installation, Loading& loading);
  MemorySettings (*memory)(const Build& build, const MemoryPolicy& policy, const Environment& environment);
  /// Python for `--verify`. It defines `count()`, `usable()` and `compute()`; see engine/verify.cpp.
  std::string_view trial;
};

Framework tensorflow_framework();
Framework pytorch_framework();
Framework jax_framework();
Framework onnxruntime_framework();

/// Those that Python imports.
std::vector<Framework> python_frameworks();
/// For any build, a native program's too.
Framework framework_of(const Build& build);

/// Describes a program or library that uses CUDA or libtensorflow. None if it uses neither.
/// `loading` holds the process that it is, or that will `dlopen` it.
std::optional<Build> describe_native(const std::string& path, Loading loading, const Installation& installation);
Framework native_framework();

/// For a program that links `library`, which is libtensorflow or libtensorflow_cc.
void describe_libtensorflow(Build& build, const std::string& library, const Installation& installation);
void replay_tensorflow_cuda(const Build& build, Loading& loading);

/// Marks a build as half-installed or unreadable.
void mark_unreadable(Build& build, const std::string& why);
/// Takes the architectures from the GPU code in a library.
void read_architectures(Build& build, const std::string& path, FileStore& store);

}  // namespace gpuprep
