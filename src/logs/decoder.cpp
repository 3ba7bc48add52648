#include "logs/decoder.h"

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
  if (state_ == State::text && bytes.find(escape) == std::string_view::npos &&
      bytes.find('\0') == std::string_view::npos) {
    return bytes;
  }
  output_.resize(bytes.size());
  char* out = output_.data();
  State state = state_;
  for (const char c : bytes) {
    if (state == State::text && c != escape) {
      *out = c;
      out += c != 0 ? 1 : 0;
    } else if (c == escape) {
      state = State::escape;
    } else if (c == '\n') {
      *out++ = c;
      state = State::text;
    } else if (state == State::escape) {
      state = c == '[' ? State::sequence : c == '(' ? State::charset : State::text;
    } else if (state == State::charset || c < '0' || c > '?') {
      state = State::text;
    }
  }
  state_ = state;
  return {output_.data(), static_cast<size_t>(out - output_.data())};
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
