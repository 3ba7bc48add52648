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

/// Gives a text such as "512 MiB", "39.5 GiB" or "80 GiB".
std::string format_bytes(uint64_t bytes);
/// Reads a size such as "8G", "1.5GiB" or "512M". Every unit is binary, and one is required.
Result<uint64_t> parse_bytes(std::string_view text);
/// Reads a duration such as "90" (seconds), "500ms", "1.5m", "2h" or "1d".
Result<Milliseconds> parse_duration(std::string_view text);
/// Gives a text such as "250 ms", "45 s", "12 min", "3 h" or "2 d".
std::string format_duration(Milliseconds duration);

}  // namespace gpuprep
