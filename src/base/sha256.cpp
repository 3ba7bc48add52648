#include "base/sha256.h"

#include <bit>
#include <string>

namespace gpuprep {
namespace {

using Sha256State = std::array<uint32_t, 8>;

constexpr size_t sha256_block_bytes = 64;
constexpr Sha256State sha256_initial_state{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                           0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
constexpr std::array<uint32_t, 64> sha256_round_constants{
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

void add_sha256_block(Sha256State& state, std::string_view block) {
  using std::rotr;
  std::array<uint32_t, 64> schedule{};
  for (size_t i = 0; i < block.size(); ++i) schedule[i / 4] = schedule[i / 4] << 8U | static_cast<uint8_t>(block[i]);
  for (size_t i = 16; i < schedule.size(); ++i) {
    const uint32_t early = schedule[i - 15];
    const uint32_t late = schedule[i - 2];
    schedule[i] = schedule[i - 16] + (rotr(early, 7) ^ rotr(early, 18) ^ (early >> 3U)) + schedule[i - 7] +
                  (rotr(late, 17) ^ rotr(late, 19) ^ (late >> 10U));
  }
  Sha256State working = state;
  for (size_t i = 0; i < schedule.size(); ++i) {
    const auto [a, b, c, d, e, f, g, h] = working;
    const uint32_t first =
        h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + sha256_round_constants[i] + schedule[i];
    const uint32_t second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    working = {first + second, a, b, c, d + first, e, f, g};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += working[i];
}

}  // namespace

std::array<uint8_t, 32> sha256(std::string_view bytes) {
  Sha256State state = sha256_initial_state;
  const auto add_whole_blocks = [&](std::string_view rest) {
    for (; rest.size() >= sha256_block_bytes; rest.remove_prefix(sha256_block_bytes))
      add_sha256_block(state, rest.substr(0, sha256_block_bytes));
    return rest;
  };
  // The padding is a one bit, zeros, and the message's length in bits as the last eight bytes of a block.
  std::string tail = std::string(add_whole_blocks(bytes)) + '\x80';
  while (tail.size() % sha256_block_bytes != sha256_block_bytes - 8) tail += '\0';
  const uint64_t length_bits = uint64_t{bytes.size()} * 8;
  for (size_t i = 0; i < 8; ++i) tail += static_cast<char>(length_bits >> (56 - 8 * i));
  add_whole_blocks(tail);
  std::array<uint8_t, 32> digest{};
  for (size_t i = 0; i < digest.size(); ++i) digest[i] = static_cast<uint8_t>(state[i / 4] >> (24 - 8 * (i % 4)));
  return digest;
}

}  // namespace gpuprep
