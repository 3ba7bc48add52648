#include "logs/header.h"

#include <algorithm>
#include <cstring>

namespace gpuprep {
namespace {

/// Reads a text from its end.
struct Backwards {
  std::string_view text;

  template <typename Test>
  size_t skip(Test test, size_t most) {
    size_t count = 0;
    while (count < most && count < text.size() && test(text[text.size() - 1 - count])) ++count;
    text.remove_suffix(count);
    return count;
  }

  size_t skip_spaces() {
    return skip([](char c) { return c == ' '; }, 16);
  }

  /// Back to the space before it, on the same line.
  bool skip_path() {
    constexpr size_t longest = 300;
    const std::string_view near = text.substr(text.size() - std::min(text.size(), longest));
    const auto* const space = static_cast<const char*>(memrchr(near.data(), ' ', near.size()));
    if (space == nullptr) return false;
    const std::string_view path = near.substr(static_cast<size_t>(space - near.data()) + 1);
    text.remove_suffix(path.size());
    return path.find('\n') == std::string_view::npos && path.find(']') == std::string_view::npos;
  }

  /// In `shape`, 0 stands for any digit.
  bool skip_shape(std::string_view shape) {
    const auto fits = [](char wanted, char c) { return wanted == '0' ? is_digit(c) : wanted == c; };
    if (text.size() < shape.size() || !std::equal(shape.rbegin(), shape.rend(), text.rbegin(), fits)) return false;
    text.remove_suffix(shape.size());
    return true;
  }

  std::optional<char> take_level() {
    const size_t index = text.empty() ? std::string_view::npos : std::string_view("IWEFiwef").find(text.back());
    if (index == std::string_view::npos) return std::nullopt;
    text.remove_suffix(1);
    return "IWEF"[index % 4];
  }
};

}  // namespace

std::optional<Header> header_ending_at(std::string_view text, size_t bracket) {
  Backwards rest{text.substr(0, bracket)};
  if (rest.skip(is_digit, 7) == 0 || !rest.skip_shape(":")) return std::nullopt;
  if (rest.skip(is_letter, 3) == 0 || !rest.skip_shape(".")) return std::nullopt;
  if (!rest.skip_path() || rest.skip_spaces() == 0) return std::nullopt;

  Backwards before_thread = rest;
  if (before_thread.skip(is_digit, 20) > 0 && before_thread.skip_spaces() > 0) rest = before_thread;
  const bool timed = rest.skip([](char c) { return is_digit(c) || c == ':' || c == '.'; }, 32) > 0;
  if (timed && (rest.skip_spaces() == 0 || rest.skip(is_digit, 8) < 3)) return std::nullopt;
  const auto level = rest.take_level();
  if (!level) return std::nullopt;
  const bool dated = !timed && rest.skip_shape("0000-00-00 00:00:00.000000: ");
  // A lone level may be the end of a word, unless it is a capital glued to a small letter.
  const char before = rest.text.empty() ? ' ' : rest.text.back();
  const bool glued = before >= 'a' && text[rest.text.size()] == *level;
  if (!timed && !dated && is_alphanumeric(before) && !glued) return std::nullopt;
  return Header{rest.text.size(), *level};
}

}  // namespace gpuprep
