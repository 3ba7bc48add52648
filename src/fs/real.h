#pragma once

#include "base/descriptor.h"
#include "fs/filesystem.h"

namespace gpuprep {

/// The files as this process sees them.
const Filesystem& real_filesystem();

/// Reads what a user named as input, which may be a pipe, until it ends or `sink` fails. "-" is standard input.
Result<void> read_input(const std::string& path, const std::function<Result<void>(std::string_view)>& sink);

}  // namespace gpuprep
