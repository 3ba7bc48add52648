#pragma once

#include "model/machine.h"

namespace gpuprep {

/// The paths that an `ld.so.cache` lists for `soname` on a platform, in the loader's order of preference.
Strings cached_paths(std::string_view cache, std::string_view soname, const Platform& platform);

}  // namespace gpuprep
