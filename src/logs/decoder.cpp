#include "logs/decoder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace gpuprep {

std::optional<Utf16Decoder> Utf16Decoder::detect(std::string_view start) {
  if (start.starts_with("\xff\xfe")) return Utf16Decoder(true);
  if (start.starts_with("\xfe\xff")) return Utf16Decoder(false);
  start = start.substr(0, 256);
  std::array<size_t, 2> zeros{};
  for (size_t i = 0; i < start.size(); ++i) zeros.at(i % 2) += start[i] == 0 ? 1 : 0;
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  if (fewer > 0 || more <= start.size() / 4) return std::nullopt;
  return Utf16Decoder(zeros[1] > 0);
}

std::string_view Utf16Decoder::feed(std::string_view bytes) {
  output_.clear();
  for (const char byte : bytes) {
    const auto second = static_cast<unsigned char>(byte);
    if (!odd_byte_) {
      odd_byte_ = second;
      continue;
    }
    const unsigned first = *std::exchange(odd_byte_, std::nullopt);
    append_utf16_unit(output_, little_endian_ ? first | (second << 8U) : second | (first << 8U));
  }
  return output_;
}

std::string_view EscapeRemover::feed(std::string_view bytes) {
  constexpr char escape = '\x1b';
  output_.clear();
  size_t next_escape = 0;
  size_t next_zero = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (state_ == State::text) {
      if (next_escape <= at) next_escape = bytes.find(escape, at);
      if (next_zero <= at) next_zero = bytes.find('\0', at);
      const size_t end = std::min({next_escape, next_zero, bytes.size()});
      output_.append(bytes.substr(at, end - at));
      at = end;
      if (at == next_escape) state_ = State::escape;
      if (at == next_zero) at = std::min(bytes.find_first_not_of('\0', at), bytes.size()) - 1;
    } else if (const char c = bytes[at]; c == escape) {
      state_ = State::escape;
    } else if (c == '\n') {
      output_ += c;
      state_ = State::text;
    } else if (state_ == State::escape) {
      state_ = c == '[' ? State::sequence : c == '(' ? State::charset : State::text;
    } else if (state_ == State::charset || c < '0' || c > '?') {
      state_ = State::text;
    }
  }
  return output_;
}

void append_utf16_unit(std::string& text, unsigned unit) {
  constexpr unsigned byte_order_mark = 0xfeff;
  const auto put = [&](unsigned bits) { text += static_cast<char>(bits); };
  if (unit < 0x80) return put(unit);
  if (unit == byte_order_mark || (unit >= 0xd800 && unit <= 0xdfff)) return put(' ');
  if (unit < 0x800) {
    put(0xc0U | (unit >> 6U));
  } else {
    put(0xe0U | (unit >> 12U));
    put(0x80U | ((unit >> 6U) & 0x3fU));
  }
  put(0x80U | (unit & 0x3fU));
}

}  // namespace gpuprep
