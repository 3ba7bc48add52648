#pragma once

#include <string_view>
#include <vector>

#include "base/text.h"

namespace gpuprep {

/// The paths that an `ld.so.cache` lists for `soname` on this kind of machine, in the loader's order of preference.
/// `subdirectories` are the `glibc-hwcaps` names that this processor supports, the best first.
Strings cached_paths(std::string_view cache, std::string_view soname, const Strings& subdirectories);

}  // namespace gpuprep
