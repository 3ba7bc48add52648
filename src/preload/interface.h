#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string_view>

// What gpuprep and the hooks library agree on. Each build carries its own library, so only `set_rules_function` is a
// contract between releases.
namespace gpuprep {

constexpr const char* hooks_library_name = "libgpuprep-hooks.so";
/// This file, beside the library, holds the rules of its `LogFilter`. It may be empty.
constexpr const char* hooks_rules_name = "rules";
/// This file, beside the library, holds the path of the repair's link directory. It may be empty.
constexpr const char* hooks_links_name = "links";
/// This variable is set whenever the library is last in `LD_PRELOAD`. Its value is "PID,DESCRIPTOR,DEVICE,INODE" of the
/// file of a `SharedLog`, or is empty. Before the program starts, the library removes both the variable and itself from
/// the environment.
constexpr const char* hooks_variable = "GPUPREP_HOOKS";
/// This empty variable is set if `LD_PRELOAD` has other libraries too, and so cannot be removed. The library thus
/// always removes two entries from `environ`, which leaves a gap of exactly one entry of the auxiliary vector that
/// follows it.
constexpr const char* hooks_padding_variable = "GPUPREP_HOOKS_PADDING";

/// Replaces the filter's rules in this process only. Empty rules bring back those of the rules file.
using SetRules = void (*)(const char* rules, size_t size);
constexpr const char* set_rules_function = "gpuprep_hooks_set_rules_1";

/// Records what a job's processes write to standard error, in a memory file that the supervisor holds open. They map it
/// through /proc, using only system calls that the loader has already made, and keep no descriptor. Start-up faults are
/// logged first and fatal ones last, so the start and the end are kept. Output that comes too fast to examine in full
/// is called a flood, and goes to a small ring buffer of its own.
struct SharedLog {
  static constexpr size_t part_bytes = size_t{128} << 10U;
  static constexpr size_t flood_write_bytes = 256;
  static constexpr size_t flood_bytes = 4096;

  std::atomic<uint64_t> size;
  std::atomic<bool> mid_line;                      ///< The last write may have left a line unfinished.
  std::array<std::atomic<uint64_t>, 256> dropped;  ///< This counts the dropped messages by rule id.
  std::array<char, 2 * part_bytes> text;           ///< The first half is the start, and the second is a ring buffer.
  std::atomic<uint64_t> flood_size;
  /// This ring buffer holds the start of each recent write, once a flood has begun.
  std::array<char, flood_bytes> flood;

  static size_t place_of(uint64_t position) {
    return position < part_bytes ? position : part_bytes + position % part_bytes;
  }

  /// This is cheap, since the ring stays in the processor's cache. Concurrent writers may overwrite each other.
  __attribute__((always_inline)) void add_from_flood(std::string_view bytes) {
    const size_t count = std::min(bytes.size(), flood_write_bytes);
    const uint64_t position = flood_size.load(std::memory_order_relaxed);
    flood_size.store(position + count, std::memory_order_relaxed);
    // A call of `memcpy` would cost more than the copy, right after a system call.
    constexpr size_t step = 16;
    char* const to = &flood[position % flood_bytes];
    if (count >= step && position % flood_bytes + count <= flood_bytes) {
      for (size_t at = 0; at + step < count; at += step) std::memcpy(to + at, &bytes[at], step);
      std::memcpy(to + count - step, &bytes[count - step], step);
    } else {
      for (size_t at = 0; at < count; ++at) flood[(position + at) % flood_bytes] = bytes[at];
    }
    mid_line.store(count < bytes.size() || bytes.back() != '\n', std::memory_order_relaxed);
  }

  void add(std::string_view bytes) {
    // A line that is written in pieces as a flood ends must be whole in one of the two rings.
    if (flood_size.load(std::memory_order_relaxed) > 0) add_from_flood(bytes);
    mid_line.store(bytes.back() != '\n', std::memory_order_relaxed);
    for (uint64_t position = size.fetch_add(bytes.size(), std::memory_order_relaxed); !bytes.empty();) {
      const size_t count = std::min<size_t>(bytes.size(), part_bytes - position % part_bytes);
      std::memcpy(&text[place_of(position)], bytes.data(), count);
      bytes.remove_prefix(count);
      position += count;
    }
  }
};

}  // namespace gpuprep
