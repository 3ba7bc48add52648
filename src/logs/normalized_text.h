#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprep {

/// The letters and digits of a text, in lower case, each with its place in the text. Wrapping, quoting and escaping
/// leave these as they were.
class NormalizedText {
 public:
  /// This many bytes past the end of `all()` can be read, and are zero.
  static constexpr size_t padding = 16;

  /// The text must outlive its use here.
  void assign(std::string_view text);

  std::string_view text() const { return text_; }
  std::string_view all() const { return {letters_.data(), size_}; }
  /// Where a letter stands in the text. One past the last stands at the text's end.
  size_t place(size_t index) const;

 private:
  static constexpr size_t block_bytes = 8;

  std::string_view text_;
  std::vector<char> letters_;
  std::vector<uint32_t> letters_before_;  ///< Each block of the text. A place for each letter would cost more.
  size_t size_ = 0;
  mutable size_t last_block_ = 0;  ///< Each place that is asked for is near the one before.
};

/// A signature's or notice's wording, as runs of letters with gaps between them.
class Wording {
 public:
  struct Span {
    size_t begin;
    size_t end;
  };
  struct Match {
    std::vector<Span> spans;  ///< Of letters.
    bool complete = false;
  };

  explicit Wording(std::string_view wording);
  const std::string& opening() const { return runs_.front().letters; }
  /// Whether it stands at a letter, as far as its `|` at least. Reuses `match`'s memory.
  bool match(const NormalizedText& letters, size_t at, Match& match) const;

 private:
  struct Run {
    char gap = 0;  ///< The mark before it.
    std::string letters;
  };
  std::vector<Run> runs_;
  size_t required_ = std::string::npos;  ///< How many letters come before the `|`.
};

}  // namespace gpuprep
