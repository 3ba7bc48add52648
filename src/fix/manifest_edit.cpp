#include "fix/manifest_edit.h"

#include <map>
#include <set>

#include "knowledge/toml_json.h"

namespace gpuprep {
namespace {

/// The table of common lines has a cell for each pair of lines in the parts of two texts that differ.
constexpr size_t line_pair_limit = 25'000'000;

/// For each line of one text, its place in another.
using LinePlaces = std::vector<std::optional<size_t>>;

/// Matches lines by the longest common subsequence. Past the limit, only the common start and end are matched.
LinePlaces places_of_lines(const Strings& lines, const Strings& other) {
  const auto same = [&](size_t i, size_t j) { return trim(lines[i], "\r") == trim(other[j], "\r"); };
  LinePlaces places(lines.size());
  size_t start = 0;
  size_t end = lines.size();
  size_t other_end = other.size();
  for (; start < end && start < other_end && same(start, start); ++start) places[start] = start;
  for (; start < end && start < other_end && same(end - 1, other_end - 1);) places[--end] = --other_end;
  const size_t width = other_end - start + 1;
  if ((end - start + 1) * width > line_pair_limit) return places;
  std::vector<uint32_t> lengths((end - start + 1) * width);
  const auto length = [&](size_t i, size_t j) -> uint32_t& { return lengths[(i - start) * width + j - start]; };
  for (size_t i = end; i-- > start;) {
    for (size_t j = other_end; j-- > start;)
      length(i, j) = same(i, j) ? length(i + 1, j + 1) + 1 : std::max(length(i + 1, j), length(i, j + 1));
  }
  for (size_t i = start, j = start; i < end && j < other_end;) {
    if (same(i, j)) {
      places[i++] = j++;
    } else {
      ++(length(i + 1, j) >= length(i, j + 1) ? i : j);
    }
  }
  return places;
}

/// Deletes the lines that the edit added, and inserts those that it removed.
std::string merge_lines(Strings current, const Strings& before, const Strings& after) {
  const LinePlaces after_in_before = places_of_lines(after, before);
  const LinePlaces after_in_current = places_of_lines(after, current);
  const LinePlaces before_in_current = places_of_lines(before, current);
  std::set<size_t> deleted;
  std::map<size_t, Strings> inserted;
  size_t next_before = 0;
  size_t place = 0;
  for (size_t i = 0; i <= after.size(); ++i) {
    const bool was_added = i < after.size() && !after_in_before[i];
    const auto in_current = i < after.size() ? after_in_current[i] : std::nullopt;
    if (!was_added) {
      const size_t common = i < after.size() ? *after_in_before[i] : before.size();
      for (; next_before < common; ++next_before) {
        if (!before_in_current[next_before]) inserted[place].push_back(before[next_before]);
      }
      next_before = common + 1;
    }
    if (!in_current) continue;
    if (was_added) deleted.insert(*in_current);
    // The tool may have changed the endings of lines that it otherwise kept.
    if (!was_added && current[*in_current] == after[i]) current[*in_current] = before[*after_in_before[i]];
    place = *in_current + 1;
  }
  // A table that the edit opened stays if someone has added a key of their own to it.
  std::optional<size_t> header;
  for (size_t i = 0; i < current.size(); ++i) {
    const std::string_view line = trim(current[i]);
    if (current[i].starts_with('[')) {
      header = i;
    } else if (header && !deleted.contains(i) && !line.empty() && !line.starts_with('#')) {
      deleted.erase(*header);
    }
  }
  Strings merged;
  for (size_t i = 0; i <= current.size(); ++i) {
    append(merged, inserted[i]);
    if (i < current.size() && !deleted.contains(i)) merged.push_back(current[i]);
  }
  return join(merged, "\n");
}

/// "dependencies" for `dependencies = [`, with or without items after it. Empty for any other line.
std::string key_of_array(const std::string& line) {
  const size_t sign = line.find('=');
  if (sign == std::string::npos || !trim(line.substr(sign + 1)).starts_with('[')) return "";
  return std::string(trim(line.substr(0, sign)));
}

/// Gives each item a line of its own, in the arrays of strings that have one of `keys` and stand on one line.
Strings with_arrays_spread(const Strings& lines, const std::set<std::string>& keys) {
  Strings spread;
  for (const std::string& line : lines) {
    const std::string key = key_of_array(line);
    const bool is_whole = keys.contains(key) && trim(line).ends_with(']');
    const SavedJson table = is_whole ? toml_as_json(line).value_or(SavedJson()) : SavedJson();
    const SavedJson items = table.size() == 1 ? table.front() : SavedJson("");
    if (items.is_string() ||
        !std::all_of(items.begin(), items.end(), [](const auto& one) { return one.is_string(); })) {
      spread.push_back(line);
      continue;
    }
    const std::string ending = line.ends_with('\r') ? "\r" : "";
    spread.push_back(line.substr(0, line.find('[', line.find('=')) + 1) + ending);
    for (const SavedJson& item : items) spread.push_back("    " + item.dump() + "," + ending);
    spread.push_back("]" + ending);
  }
  return spread;
}

/// Puts a comma after each string that stands alone on a line, unless `current` has that very line.
Strings with_final_commas(Strings lines, const Strings& current) {
  for (std::string& line : lines) {
    const size_t opening = line.find_first_not_of(" \t");
    if (opening == std::string::npos || !has(std::array{'"', '\''}, line[opening]) || has(current, line)) continue;
    const size_t closing = line.find(line[opening], opening + 1);
    if (closing == std::string::npos) continue;
    const std::string_view rest = trim(std::string_view(line).substr(closing + 1));
    if (rest.empty() || rest.starts_with('#')) line.insert(closing + 1, ",");
  }
  return lines;
}

/// Each value of a document, after the keys that lead to it. The order within an array does not count.
using TomlValues = std::set<std::string>;

void add_values(const SavedJson& node, const std::string& place, TomlValues& values) {
  if (node.is_object()) {
    for (const auto& [key, value] : node.items()) add_values(value, place + SavedJson(key).dump() + ".", values);
  } else if (node.is_array()) {
    for (const SavedJson& item : node) values.insert(place + item.dump());
  } else if (!node.is_null()) {
    values.insert(place + node.dump());
  }
}

std::optional<TomlValues> values_of(const std::string& text) {
  const auto document = toml_as_json(text);
  if (!document) return std::nullopt;
  TomlValues values;
  add_values(*document, "", values);
  return values;
}

/// The values that `current` must have once the edit is gone. There are none if it lacks one of the added values while
/// other parts of the edit are there: then the edit was made, and someone has changed its result.
std::optional<TomlValues> values_without_edit(const TomlValues& current, const TomlValues& before,
                                              const TomlValues& after) {
  TomlValues values = current;
  bool lacks_added = false;
  for (const std::string& value : after) {
    if (!before.contains(value) && values.erase(value) == 0) lacks_added = true;
  }
  for (const std::string& value : before) {
    if (!after.contains(value)) values.insert(value);
  }
  return lacks_added && values != current ? std::nullopt : std::optional(std::move(values));
}

}  // namespace

std::optional<std::string> without_edit(const std::string& current, const std::string& before,
                                        const std::string& after) {
  if (current == after || current == before) return before;
  const auto current_values = values_of(current);
  const auto before_values = values_of(before);
  const auto after_values = values_of(after);
  if (!current_values || !before_values || !after_values) return std::nullopt;
  const auto expected = values_without_edit(*current_values, *before_values, *after_values);
  if (!expected) return std::nullopt;
  if (expected == current_values) return current;

  const Strings now = split(current, "\n");
  const Strings old = split(before, "\n");
  const Strings edited = split(after, "\n");
  if (std::string merged = merge_lines(now, old, edited); values_of(merged) == expected) return merged;
  // Both edits are in one array, which some of the three texts have on a single line, or with no final comma.
  std::set<std::string> keys;
  for (const std::string& line : old) {
    if (!has(edited, line) && !key_of_array(line).empty()) keys.insert(key_of_array(line));
  }
  const auto tidied = [&](const Strings& lines) { return with_arrays_spread(with_final_commas(lines, now), keys); };
  std::string merged = merge_lines(tidied(now), tidied(old), tidied(edited));
  return values_of(merged) == expected ? std::optional(std::move(merged)) : std::nullopt;
}

}  // namespace gpuprep
