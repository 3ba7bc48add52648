#pragma once

#include "model/finding.h"

namespace gpuprep {

enum class Tone { plain, strong, faint, good, info, warning, error };

/// How text is to look where it is going.
struct Style {
  bool color = false;
  size_t width = 0;  ///< Columns; 0 never wraps.

  /// `text`, made printable and coloured.
  std::string paint(Tone tone, std::string_view text) const;
  /// `lead` and then `text`, made printable and wrapped with `indent` columns before each later line. Ends the line.
  /// What stands in backticks is never broken, so that it can be pasted.
  std::string paragraph(std::string_view lead, std::string_view text, size_t indent, Tone tone = Tone::plain) const;
};

Tone tone_of(Severity severity);

/// The headline, notes and help, in the manner of a compiler.
std::string render_finding(const Finding& finding, const Style& style);

}  // namespace gpuprep
