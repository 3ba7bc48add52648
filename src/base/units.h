#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gpuprep {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

constexpr uint64_t mebibyte = uint64_t{1} << 20U;
constexpr uint64_t gibibyte = uint64_t{1} << 30U;

/// "512 MiB", "39.5 GiB", "80 GiB".
std::string format_bytes(uint64_t bytes);
/// "8G", "1.5GiB", "512M". Every unit is binary, and one is required.
Result<uint64_t> parse_bytes(std::string_view text);
/// "90" (seconds), "500ms", "1.5m", "2h", "1d".
Result<Milliseconds> parse_duration(std::string_view text);
/// "250 ms", "45 s", "12 min", "3 h", "2 d".
std::string format_duration(Milliseconds duration);

}  // namespace gpuprep
