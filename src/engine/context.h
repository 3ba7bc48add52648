#pragma once

#include <functional>
#include <string>

#include "base/environment.h"

namespace gpuprep {

/// What the engine needs from whoever calls it.
struct Context {
  Environment environment;
  std::string helper;  ///< The `gpuprep` executable, which runs the driver probes.
  /// Told, a line at a time, what a long wait is for.
  std::function<void(const std::string&)> progress = [](const std::string&) {};
  /// Asked during a long wait; true gives it up.
  std::function<bool()> interrupted = [] { return false; };
};

}  // namespace gpuprep
