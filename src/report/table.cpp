#include "report/table.h"

namespace gpuprep {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }

size_t cell_width(std::string_view text) {
  return static_cast<size_t>(std::count_if(text.begin(), text.end(), starts_character));
}

std::string cut_to_width(std::string text, size_t width) {
  if (cell_width(text) <= width) return text;
  size_t end = 0;
  for (size_t kept = 0; kept + 3 < width; ++kept) {
    while (!starts_character(text[++end])) continue;
  }
  return text.erase(end) + "...";
}

}  // namespace

std::string render_table(const Table& table, const Style& style, bool fit) {
  std::vector<TableRow> rows(1);
  for (const std::string& heading : table.headings) rows[0].push_back({std::string(trim(heading, ">")), Tone::faint});
  append(rows, table.rows);
  std::vector<size_t> widths(table.headings.size());
  for (TableRow& row : rows) {
    while (!row.empty() && row.back().text.empty()) row.pop_back();
    for (size_t column = 0; column < row.size(); ++column) {
      row[column].text = printable(row[column].text);
      widths.at(column) = std::max(widths.at(column), cell_width(row[column].text));
    }
  }
  constexpr size_t least_last_width = 20;
  std::string text;
  for (const TableRow& row : rows) {
    size_t used = 0;
    for (size_t column = 0; column < row.size(); ++column) {
      std::string cell = row[column].text;
      const std::string padding(widths[column] - cell_width(cell), ' ');
      if (fit && style.width > 0 && column + 1 == widths.size()) {
        cell = cut_to_width(cell, std::max(style.width, used + least_last_width) - used);
      }
      const bool right = table.headings[column].starts_with('>');
      text += (right ? padding : "") + style.paint(row[column].tone, cell);
      if (column + 1 < row.size()) text += (right ? "" : padding) + "  ";
      used += widths[column] + 2;
    }
    text += "\n";
  }
  return text;
}

}  // namespace gpuprep
