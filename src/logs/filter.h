#pragma once

#include <bitset>
#include <map>

#include "logs/rows.h"

namespace gpuprep {

/// How many messages of each kind were dropped.
using Dropped = std::map<FindingId, uint64_t>;

/// Drops the messages that are known to be harmless from a stream, and passes every other byte unchanged.
///
/// A message is dropped only if it has a log header, and its whole pattern matches up to the end of a line. Where other
/// text stands before it, that text stays, and so does the line's end. The result does not depend on how the stream is
/// cut into chunks, unless it is flushed. What `feed` and `flush` return is valid until the next call.
class LogFilter {
 public:
  /// The most that is ever held back, and so the longest message that can be dropped.
  static constexpr size_t line_limit_bytes = 4096;
  /// A notice with a header is looked up by this many of its first bytes.
  static constexpr size_t prefix_bytes = 8;

  explicit LogFilter(const Notices& notices);

  /// Takes the next bytes, and gives those that can be written now. An unfinished line is held back.
  std::string_view feed(std::string_view bytes);
  /// Gives what is held back. Call it at the end, and when the stream has paused, since a prompt has no newline.
  std::string_view flush();

  size_t held_bytes() const { return held_.size(); }
  bool holding() const { return !held_.empty(); }
  const Dropped& dropped() const { return dropped_; }

 private:
  static constexpr unsigned prefix_hash_bits = 14;

  static size_t prefix_hash(const char* message);
  /// The next `]` that may end the header of a notice.
  size_t next_header_candidate(std::string_view text, size_t from) const;
  /// The notice that ends a line, and where its header begins.
  std::pair<const Notice*, size_t> trailing_notice(std::string_view line) const;
  void pass_lines(std::string_view lines);
  void pass_line(std::string_view line);
  void pass(std::string_view bytes);

  Notices headed_;
  Notices bare_;  ///< Their texts have no `|`.
  std::bitset<size_t{1} << prefix_hash_bits> prefix_hashes_;
  std::string held_;
  std::string output_;
  bool mid_line_ = false;  ///< The start of the current line has been passed already.
  std::string next_line_;  ///< The pattern of a line that may follow the notice that was just dropped.
  Dropped dropped_;
};

}  // namespace gpuprep
