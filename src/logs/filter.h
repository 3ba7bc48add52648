#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "logs/header.h"

namespace gpuprep {

/// Finds the messages that are known to be harmless in the bytes of one write. It runs inside other programs, in their
/// signal handlers too, so it allocates nothing and needs no C++ runtime.
///
/// A message is dropped only if it has a log header, and its whole pattern matches up to the end of a line. Where other
/// text stands before it, that text stays, and so does the line's end. Nothing is held back for a later write.
class LogFilter {
 public:
  /// The longest message that can be dropped.
  static constexpr size_t line_limit_bytes = 4096;
  /// A notice with a header is looked up by this many of its first bytes.
  static constexpr size_t prefix_bytes = 8;

  /// A rule is encoded as its kind, an id byte that `Kept::dropped` reports, its text, a NUL, the line that may follow
  /// it, and a NUL.
  enum class Kind : char {
    headed = 'h',
    bare = 'b',      ///< It has no log header, and no wildcard.
    expected = 'e',  ///< Any line that holds the text goes, with the source locations that absl::Status prints below.
  };

  /// What the last line allows to be dropped next. The caller keeps it from one write to the next; it starts as 0.
  enum class Continuation : uint32_t { none, trace, location, first_pattern };

  /// What is left of a write. The arrays are left uninitialised, since this is made for every write.
  struct Kept {
    struct Part {
      size_t begin;
      size_t end;
    };
    size_t part_count = 0;
    size_t dropped_count = 0;
    bool whole = true;  ///< Nothing was dropped.
    std::array<Part, 32> parts;
    std::array<uint8_t, 256> dropped;  ///< These are the ids of the matching rules, as many as fit.
  };

  constexpr LogFilter() = default;
  /// `rules` come from `filter_rules`, and must outlive the filter.
  explicit LogFilter(std::string_view rules);

  bool empty() const { return rules_.empty(); }
  /// This is a quick test for use in a flood. It misses a notice whose header is unusually long, or follows an unusual
  /// label.
  bool may_start_with_noise(std::string_view bytes) const;
  /// Without `all_lines` it stops at the first line that is kept, and so takes bounded time for any other output.
  void apply(std::string_view bytes, bool all_lines, Continuation& continuation, Kept& kept) const;

 private:
  struct Rule {
    Kind kind;
    uint8_t id;
    std::string_view text;
    std::string_view next_line;
  };
  static constexpr unsigned prefix_hash_bits = 14;
  static constexpr size_t usual_header_limit_bytes = 192;

  static size_t prefix_hash(const char* message);
  /// Takes the first rule off `rules`.
  static Rule next_rule(std::string_view& rules);
  /// The last `]` that may end the header of a notice.
  size_t header_candidate(std::string_view line) const;
  bool continues(std::string_view line, Continuation& continuation) const;
  /// Returns where the notice that ends the line begins, or `npos` if there is none.
  size_t trailing_notice(std::string_view line, Continuation& continuation, Kept& kept) const;

  std::string_view rules_;
  /// These hash the starts of notices that have a header, and the ends of bare ones.
  std::bitset<size_t{1} << prefix_hash_bits> hashes_;
  bool has_expected_ = false;
};

inline size_t LogFilter::prefix_hash(const char* message) {
  uint64_t bits = 0;
  std::memcpy(&bits, message, prefix_bytes);
  return static_cast<size_t>((bits * 0x9e3779b97f4a7c15U) >> (64 - prefix_hash_bits));
}

// This is defined in the header so that the hooks can inline it.
inline __attribute__((always_inline)) bool LogFilter::may_start_with_noise(std::string_view bytes) const {
  if (bytes.size() <= prefix_bytes) return has_expected_;
  const bool is_short = bytes.size() < usual_header_limit_bytes;
  if (has_expected_ || (is_short && hashes_[prefix_hash(&bytes[bytes.size() - 1 - prefix_bytes])])) return true;
  // A header starts with a date, or with a level and then a digit or a space.
  const bool levelled =
      (bytes[0] == 'I' || bytes[0] == 'W' || bytes[0] == 'E') && (is_digit(bytes[1]) || bytes[1] == ' ');
  if (!levelled && !(is_digit(bytes[0]) && bytes[4] == '-') && bytes[0] != '[') return false;
  const std::string_view start = bytes.substr(0, std::min(usual_header_limit_bytes, bytes.size() - 1 - prefix_bytes));
  size_t at = start.find(']');
  if (bytes[0] == '[' && at != std::string_view::npos)
    at = start.find(']', at + 1);  // The first ends a launcher's label.
  return at != std::string_view::npos && hashes_[prefix_hash(&bytes[at + 2])];
}

}  // namespace gpuprep
