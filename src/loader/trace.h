#pragma once

#include "base/text.h"

namespace gpuprep {

/// One `dlopen` of something that was not loaded yet.
struct TracedOpen {
  std::string caller;  ///< A path.
  Strings names;       ///< What it named, and then each dependency that the loader looked for.
};

struct LoaderTrace {
  std::vector<TracedOpen> opens;
  Strings initialized;     ///< The paths of the objects that did load.
  std::string other_text;  ///< The lines that are not the loader's.
};

/// Reads the standard error of a process that ran with `LD_DEBUG=files`.
LoaderTrace read_loader_trace(std::string_view errors);

}  // namespace gpuprep
