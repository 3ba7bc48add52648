#pragma once

#include <span>
#include <string_view>

#include "model/finding.h"

namespace gpuprep {

/// A message that is known to be harmless.
///
/// Its wording is given in full, since the filter drops nothing less. In it `#` stands for a number, `?` for a word or
/// a path, and `*` for a few plain words. What comes before `|` is enough to know it by in a log that was cut short.
struct Notice {
  std::string_view source;  ///< The program that writes it.
  FindingId id;
  std::string_view pattern;
  std::string_view next_line{};  ///< A line that belongs to it.
};

/// Those that follow a log header. No mark stands in their first eight bytes.
std::span<const Notice> notices();
/// Those that have none. Their only mark is the `|`.
constexpr size_t bare_notice_count = 2;
std::span<const Notice, bare_notice_count> bare_notices();

}  // namespace gpuprep
