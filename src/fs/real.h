#pragma once

#include "base/descriptor.h"
#include "fs/filesystem.h"

namespace gpuprep {

/// The files as this process sees them.
const Filesystem& real_filesystem();

/// Opens what a user named as input, which may be a pipe. "-" is standard input.
Result<Descriptor> open_input(const std::string& path);

}  // namespace gpuprep
