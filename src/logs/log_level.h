#pragma once

#include <string_view>
#include <vector>

#include "logs/rows.h"

// How programs mark a message as a warning or an error, where that is too short to be an `alarm` row.
namespace gpuprep {

struct LevelTag {
  size_t begin;
  size_t end;
  AlarmLevel level;
};

/// The tags that start from `begin` up to `end`: `WARN`, and a level's letter in brackets, as `[E]` and `[W:logger]`.
std::vector<LevelTag> level_tags(std::string_view text, size_t begin, size_t end);

/// Whether the text between a level and a message is only the rest of a log prefix, such as a time, a logger's name or
/// a source position, and no message of its own.
bool is_log_prefix(std::string_view between);

}  // namespace gpuprep
