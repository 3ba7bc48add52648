#include "report/terminal.h"

#include <array>

#include "advice/help.h"
#include "base/format.h"

namespace gpuprep {
namespace {

/// Columns taken, not counting colour codes.
size_t visible_columns(std::string_view text) {
  size_t count = 0;
  bool in_code = false;
  for (const char c : text) {
    in_code = in_code || c == '\x1b';
    if (!in_code && (static_cast<unsigned char>(c) & 0xc0U) != 0x80) ++count;
    in_code = in_code && c != 'm';
  }
  return count;
}

/// Splits at the spaces that are outside backticks.
Strings unbreakable_pieces(std::string_view text) {
  Strings pieces(1);
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '`') quoted = !quoted && text.find('`', i + 1) != std::string_view::npos;
    if (text[i] == ' ' && !quoted) {
      pieces.emplace_back();
    } else {
      pieces.back() += text[i];
    }
  }
  return pieces;
}

}  // namespace

std::string Style::paint(Tone tone, std::string_view text) const {
  constexpr std::array<std::string_view, 7> codes{"", "1", "2", "1;32", "1;36", "1;33", "1;31"};
  if (!color || tone == Tone::plain || text.empty()) return printable(text);
  return formatted("\x1b[{}m{}\x1b[0m", codes.at(static_cast<size_t>(tone)), printable(text));
}

std::string Style::paragraph(std::string_view lead, std::string_view text, size_t indent, Tone tone) const {
  std::string result(lead);
  std::string line;
  size_t used = visible_columns(lead);
  for (const std::string& piece : unbreakable_pieces(printable(text))) {
    const size_t length = visible_columns(piece);
    if (width > 0 && !line.empty() && used + 1 + length > width) {
      result += paint(tone, line) + "\n" + std::string(indent, ' ');
      line.clear();
      used = indent;
    }
    used += length + (line.empty() ? 0 : 1);
    line += line.empty() ? piece : " " + piece;
  }
  return result + paint(tone, line) + "\n";
}

Tone tone_of(Severity severity) {
  if (severity == Severity::error) return Tone::error;
  return severity == Severity::warning ? Tone::warning : Tone::info;
}

std::string render_finding(const Finding& finding, const Style& style) {
  const std::string label =
      formatted("{}[{}]{}", name_of(finding.severity), name_of(finding.id), finding.ignored ? " (ignored)" : "");
  std::string text =
      style.paragraph(style.paint(tone_of(finding.severity), label) + ": ", finding.message.str(), 4, Tone::strong);
  for (const std::string& note : texts_of(finding.notes))
    text += style.paragraph("  " + style.paint(Tone::faint, "note:") + " ", note, 8);
  for (const std::string& help : help_lines(finding))
    text += style.paragraph("  " + style.paint(Tone::info, "help:") + " ", help, 8);
  return text;
}

}  // namespace gpuprep
