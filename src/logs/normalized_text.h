#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprep {

/// The letters and digits of a text, in lower case, each with its position in the text. Wrapping, quoting and escaping
/// leave these as they were.
class NormalizedText {
 public:
  /// This many bytes past the end of `all()` can be read, and are zero.
  static constexpr size_t padding = 16;

  /// The text must outlive its use here.
  void assign(std::string_view text);

  std::string_view text() const { return text_; }
  std::string_view all() const { return {chars_.data(), size_}; }
  /// The position in `text()` of an index of `all()`. One past the last index gives the text's size.
  size_t position(size_t index) const;

 private:
  static constexpr size_t block_bytes = 8;

  std::string_view text_;
  std::vector<char> chars_;
  /// This has one count for each block of the text, which is cheaper than one for each byte.
  std::vector<uint32_t> chars_before_;
  size_t size_ = 0;
  mutable size_t last_block_ = 0;  ///< Where the next search starts, since lookups are close together.
};

/// A signature's or notice's text, as runs of letters and digits with wildcards between them.
class Pattern {
 public:
  struct Span {
    size_t begin;
    size_t end;
  };
  struct Match {
    std::vector<Span> spans;  ///< In the normalized text.
    bool complete = false;
  };

  explicit Pattern(std::string_view pattern);
  const std::string& prefix() const { return runs_.front().chars; }
  /// Whether it matches at an index, at least up to its `|`. Reuses `match`'s memory.
  bool match(const NormalizedText& normalized, size_t at, Match& match) const;

 private:
  struct Run {
    char gap = 0;  ///< The wildcard before it.
    std::string chars;
  };
  std::vector<Run> runs_;
  size_t required_ = std::string::npos;  ///< How many letters and digits come before the `|`.
};

}  // namespace gpuprep
