#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gpuprep {

/// The SHA-256 digest of FIPS 180-4.
std::array<uint8_t, 32> sha256(std::string_view bytes);

}  // namespace gpuprep
