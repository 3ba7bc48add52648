#pragma once

#include "base/descriptor.h"
#include "fs/filesystem.h"

namespace gpuprep {

/// The files as this process sees them.
const Filesystem& real_filesystem();

/// Gives the next chunk of a stream, which is valid until the next call. An empty chunk is the end.
using ChunkReader = std::function<Result<std::string_view>()>;

/// Opens what a user named as input, which may be a pipe. "-" is standard input.
Result<ChunkReader> open_input(const std::string& path);
/// Passes each chunk of such an input to `sink`, until the input ends or `sink` fails.
Result<void> read_input(const std::string& path, const std::function<Result<void>(std::string_view)>& sink);

}  // namespace gpuprep
