#pragma once

#include "base/result.h"

namespace gpuprep {

inline constexpr std::string_view utf8_byte_order_mark = "\xef\xbb\xbf";

/// Turns text, as editors and shells save it, into UTF-8, one chunk at a time.
///
/// A stream that starts with a byte-order mark for UTF-16, as PowerShell's output does, is converted. Any other stream
/// is taken to be UTF-8 already, and is not validated. Zero bytes are dropped: a crash leaves runs of them in a log,
/// and they are all that sets ASCII apart from UTF-16 that has no mark.
class TextDecoder {
 public:
  /// The result is valid until the next call, and for as long as `bytes` is.
  std::string_view feed(std::string_view bytes);
  /// Whether all the input so far was text: nothing was dropped or replaced, and no character is unfinished.
  bool is_lossless() const { return is_lossless_ && pending_.empty(); }

 private:
  enum class Encoding { undecided, utf8, utf16_little, utf16_big };

  void read_byte_order_mark();
  void convert_utf16();

  Encoding encoding_ = Encoding::undecided;
  std::string pending_;  ///< The input that has not been decoded yet.
  std::string text_;
  bool is_lossless_ = true;
};

/// Decodes a whole file. It fails with `EILSEQ` unless that is lossless.
Result<std::string> as_utf8(std::string_view bytes);

}  // namespace gpuprep
