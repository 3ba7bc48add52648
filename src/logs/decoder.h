#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuprep {

/// Turns UTF-16 into UTF-8, a piece at a time.
class Utf16Decoder {
 public:
  /// A decoder, if the start of a file shows it to be UTF-16: by its mark, or by where its zero bytes are.
  static std::optional<Utf16Decoder> detect(std::string_view start);
  /// Valid until the next call.
  std::string_view feed(std::string_view bytes);

 private:
  explicit Utf16Decoder(bool little_endian) : little_endian_(little_endian) {}

  bool little_endian_;
  std::optional<unsigned char> odd_byte_;
  std::string output_;
};

/// Removes a terminal's escape sequences and zero bytes, a piece at a time. Dropping the zeros also makes sense of
/// UTF-16 that was appended to another file.
class EscapeRemover {
 public:
  /// Valid until the next call.
  std::string_view feed(std::string_view bytes);

 private:
  enum class State { text, escape, sequence, charset };
  State state_ = State::text;
  std::string output_;
};

/// Appends one UTF-16 unit as UTF-8. Half of a surrogate pair, which no message's wording has, becomes a space.
void append_utf16_unit(std::string& text, unsigned unit);

}  // namespace gpuprep
