#pragma once

#include "report/terminal.h"

namespace gpuprep {

struct TableCell {
  std::string text;
  Tone tone = Tone::plain;
};

using TableRow = std::vector<TableCell>;

struct Table {
  Strings headings;  ///< One that starts with ">" aligns its column to the right.
  std::vector<TableRow> rows{};
};

/// Every cell is made printable. `fit` cuts the last column short where it would pass the terminal's edge.
std::string render_table(const Table& table, const Style& style, bool fit);

}  // namespace gpuprep
