#pragma once

// The variables through which a program's memory shares reach a nested gpuprep, and the hooks inside the program.
namespace gpuprep {

/// "UUID=BYTES,…".
constexpr const char* shares_variable = "GPUPREP_SHARES";
/// "NAME=VALUE", where NAME tells a framework how many MiB of a GPU's free memory to leave alone. While it has that
/// value, the hooks answer a read of it with what is free at that moment, less the share.
constexpr const char* spare_variable = "GPUPREP_SPARE";

}  // namespace gpuprep
