#pragma once

#include "python/launch.h"

namespace gpuprep {

/// Moves the first `count` words of the program to the launchers. False if that would leave none.
bool pass_launcher(Launch& launch, size_t count);

/// The launch of what `uv run`, `conda run`, `pixi run` or `poetry run` starts. None for any other program.
std::optional<Launch> past_runner(const Launch& launch, const Filesystem& files, const Spawn& spawn);

}  // namespace gpuprep
