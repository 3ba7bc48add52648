#pragma once

#include <optional>
#include <string_view>

namespace gpuprep {

/// The prefix that Abseil, glog and the loggers modelled on them put before a message:
///
///     2024-05-01 10:00:00.123456: E path/file.cc:12]
///     E0000 00:00:1714557600.123456    4242 file.cc:12]
///     E path/file.cc:12]
struct Header {
  size_t begin = 0;
  char level = 'I';  ///< 'I', 'W', 'E' or 'F'.
};

/// The header that ends with the `]` at `bracket`, if one does. It takes bounded time.
std::optional<Header> header_ending_at(std::string_view text, size_t bracket);

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_alphanumeric(char c) { return is_digit(c) || is_letter(c); }

}  // namespace gpuprep
