#include "logs/filter.h"

#include <algorithm>
#include <utility>

#include "logs/header.h"

namespace gpuprep {
namespace {

/// How far the end of a write's first line is looked for, where only that is examined.
constexpr size_t first_line_limit_bytes = 1024;
constexpr size_t nowhere = std::string_view::npos;

bool is_metacharacter(char c) { return c == '|' || c == '#' || c == '?' || c == '*'; }

bool fits_wildcard(char wildcard, char c) {
  if (wildcard == '#') return is_digit(c) || c == '.';
  if (wildcard == '?') return c > ' ';
  return is_alphanumeric(c) || c == ' ' || c == '.' || c == '_' || c == '-' || c == '(' || c == ')';
}

/// The length of the shortest start of `text` that matches the pattern. With `whole`, all of `text` must match.
size_t matched_length(std::string_view text, std::string_view pattern, bool whole) {
  size_t at = 0;
  for (size_t i = 0; i < pattern.size(); ++i) {
    constexpr size_t stride = 8;
    while (i + stride < pattern.size() && at + stride < text.size() &&
           std::memcmp(&pattern[i], &text[at], stride) == 0) {
      i += stride;
      at += stride;
    }
    const char wanted = pattern[i];
    if (at < text.size() && text[at] == wanted) {
      ++at;
      continue;
    }
    if (wanted == '|') continue;
    if (!is_metacharacter(wanted)) return nowhere;
    const std::string_view rest = pattern.substr(i + 1);
    // A list of CPU features has no terminator, so a final `*` takes no lower case: that may be an appended error.
    const bool capitals = wanted == '*' && rest.empty();
    while (at < text.size() && fits_wildcard(wanted, text[at]) && !(capitals && text[at] >= 'a')) {
      ++at;
      if (!rest.empty() && (at == text.size() || text[at] != rest[0])) continue;
      if (const size_t more = matched_length(text.substr(at), rest, whole); more != nowhere) return at + more;
    }
    return nowhere;
  }
  return whole && at != text.size() ? nowhere : at;
}

bool matches_whole(std::string_view text, std::string_view pattern) {
  return matched_length(text, pattern, true) != nowhere;
}

/// Without the labels that launchers put before each line of a worker.
std::string_view without_labels(std::string_view line) {
  constexpr std::array<std::string_view, 10> labels{"[#,#]<stderr>:",
                                                    "[#]<stderr>:",
                                                    "[rank#]:",
                                                    "[default#]:",
                                                    "[#] ",
                                                    "#: ",
                                                    "(pid=#) ",
                                                    "(* pid=#) ",
                                                    "\x1b[#m(* pid=#)\x1b[0m ",
                                                    " "};
  for (size_t i = 0; i < labels.size() && !line.empty();) {
    const size_t length = matched_length(line, labels[i], false);
    if (length != nowhere) line.remove_prefix(length);
    i = length == nowhere ? i + 1 : 0;
  }
  return line;
}

bool is_source_location(std::string_view line) {
  const size_t colon = line.find_last_not_of("0123456789");
  return colon < line.size() - 1 && line[colon] == ':' && line.find(' ') == nowhere;
}

std::string_view take_until_nul(std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find('\0'));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

}  // namespace

LogFilter::LogFilter(std::string_view rules) : rules_(rules) {
  while (!rules.empty()) {
    const Rule rule = next_rule(rules);
    has_expected_ = has_expected_ || rule.kind == Kind::expected;
    if (rule.kind == Kind::expected || rule.text.size() < prefix_bytes) continue;
    hashes_[prefix_hash(&rule.text[rule.kind == Kind::bare ? rule.text.size() - prefix_bytes : 0])] = true;
  }
}

LogFilter::Rule LogFilter::next_rule(std::string_view& rules) {
  Rule rule{static_cast<Kind>(rules[0]), static_cast<uint8_t>(rules.size() > 1 ? rules[1] : 0), {}, {}};
  rules.remove_prefix(std::min<size_t>(2, rules.size()));
  rule.text = take_until_nul(rules);
  rule.next_line = take_until_nul(rules);
  return rule;
}

size_t LogFilter::header_candidate(std::string_view line) const {
  size_t last = nowhere;
  for (size_t at = 0; (at = line.find(']', at + 1)) != nowhere && line.size() - at >= 2 + prefix_bytes;) {
    if (is_digit(line[at - 1]) && line[at + 1] == ' ' && hashes_[prefix_hash(&line[at + 2])]) last = at;
  }
  return last;
}

bool LogFilter::continues(std::string_view line, Continuation& continuation) const {
  const Continuation last = std::exchange(continuation, Continuation::none);
  if (last == Continuation::none) return false;
  if (last >= Continuation::first_pattern) {
    std::string_view pattern = rules_.substr(std::min<size_t>(static_cast<size_t>(last), rules_.size()));
    return matches_whole(without_labels(line), take_until_nul(pattern));
  }
  if (last == Continuation::trace ? line.starts_with("=== Source Location Trace: ===") : is_source_location(line))
    continuation = Continuation::location;
  return continuation == Continuation::location || (last == Continuation::location && line.empty());
}

size_t LogFilter::trailing_notice(std::string_view line, Continuation& continuation, Kept& kept) const {
  const size_t bracket = header_candidate(line);
  const bool maybe_bare = line.size() >= prefix_bytes && hashes_[prefix_hash(&line[line.size() - prefix_bytes])];
  if (bracket == nowhere && !maybe_bare && !has_expected_) return nowhere;
  const auto header = bracket != nowhere ? header_ending_at(line, bracket) : std::nullopt;
  const bool headed = header && header->level != 'F' && line.find('\r', header->begin) == nowhere;
  for (std::string_view rest = rules_; !rest.empty();) {
    const Rule rule = next_rule(rest);
    if (rule.kind == Kind::expected && line.find(rule.text) != nowhere) {
      continuation = Continuation::trace;
      return 0;
    }
    const bool bare = rule.kind == Kind::bare && line.ends_with(rule.text);
    if (!bare && !(rule.kind == Kind::headed && headed && matches_whole(line.substr(bracket + 2), rule.text))) continue;
    if (kept.dropped_count < kept.dropped.size()) kept.dropped[kept.dropped_count++] = rule.id;
    if (!rule.next_line.empty()) continuation = static_cast<Continuation>(rule.next_line.data() - rules_.data());
    return bare ? line.size() - rule.text.size() : header->begin;
  }
  return nowhere;
}

void LogFilter::apply(std::string_view bytes, bool all_lines, Continuation& continuation, Kept& kept) const {
  size_t passed = 0;
  for (size_t begin = 0; begin < bytes.size();) {
    const size_t length = bytes.substr(begin, all_lines ? nowhere : first_line_limit_bytes).find('\n');
    if (length == nowhere || kept.part_count + 1 == kept.parts.size()) {
      continuation = Continuation::none;
      break;
    }
    const size_t end = begin + length + 1;
    const size_t text_end = end - (length > 0 && bytes[end - 2] == '\r' ? 2 : 1);
    const size_t examined = std::max(begin, text_end - std::min(text_end, line_limit_bytes));
    const std::string_view line = bytes.substr(examined, text_end - examined);
    const size_t notice = continues(line, continuation) ? 0 : trailing_notice(line, continuation, kept);
    if (notice != nowhere) {
      const bool alone = without_labels(bytes.substr(begin, examined - begin + notice)).empty();
      const size_t cut = alone ? begin : examined + notice;
      if (cut > passed) kept.parts[kept.part_count++] = {passed, cut};
      passed = alone ? end : text_end;
      kept.whole = false;
    } else if (!all_lines) {
      break;
    }
    begin = end;
  }
  if (passed < bytes.size()) kept.parts[kept.part_count++] = {passed, bytes.size()};
}

}  // namespace gpuprep
