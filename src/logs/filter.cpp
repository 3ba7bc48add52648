#include "logs/filter.h"

#include <array>
#include <cstring>
#include <utility>

#include "logs/header.h"

namespace gpuprep {
namespace {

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

size_t after_last_newline(std::string_view text) {
  const void* found = text.empty() ? nullptr : memrchr(text.data(), '\n', text.size());
  return found == nullptr ? 0 : static_cast<size_t>(static_cast<const char*>(found) - text.data()) + 1;
}

}  // namespace

LogFilter::LogFilter(const Notices& notices) {
  for (const Notice& notice : notices) {
    if (notice.bare) {
      std::erase(bare_.emplace_back(notice).text, '|');
    } else {
      prefix_hashes_.set(prefix_hash(headed_.emplace_back(notice).text.data()));
    }
  }
}

size_t LogFilter::prefix_hash(const char* message) {
  uint64_t bits = 0;
  std::memcpy(&bits, message, prefix_bytes);
  return static_cast<size_t>((bits * 0x9e3779b97f4a7c15U) >> (64 - prefix_hash_bits));
}

size_t LogFilter::next_header_candidate(std::string_view text, size_t from) const {
  const auto may_start_notice = [&](size_t at) {
    return at > 0 && is_digit(text[at - 1]) && text.size() - at >= 2 + prefix_bytes && text[at + 1] == ' ' &&
           prefix_hashes_[prefix_hash(&text[at + 2])];
  };
  size_t bracket = text.find(']', from);
  while (bracket != nowhere && !may_start_notice(bracket)) bracket = text.find(']', bracket + 1);
  return bracket;
}

std::pair<const Notice*, size_t> LogFilter::trailing_notice(std::string_view line) const {
  size_t bracket = nowhere;
  for (size_t at = 0; (at = next_header_candidate(line, at)) != nowhere; ++at) bracket = at;
  if (const auto header = bracket != nowhere ? header_ending_at(line, bracket) : std::nullopt;
      header && header->level != 'F') {
    const std::string_view message = line.substr(bracket + 2);
    for (const Notice& notice : headed_) {
      if (notice.text[0] == message[0] && matches_whole(message, notice.text)) return {&notice, header->begin};
    }
  }
  for (const Notice& notice : bare_) {
    if (line.ends_with(notice.text)) return {&notice, line.size() - notice.text.size()};
  }
  return {nullptr, 0};
}

std::string_view LogFilter::feed(std::string_view bytes) {
  output_.clear();
  if (const size_t end = after_last_newline(bytes); end > 0) {
    size_t begin = 0;
    if (holding()) {
      begin = bytes.find('\n') + 1;
      pass_line(held_.append(bytes.substr(0, begin)));
      held_.clear();
    }
    pass_lines(bytes.substr(begin, end - begin));
    bytes.remove_prefix(end);
  }
  held_.append(bytes);
  // A progress bar redraws after a carriage return, and must not lag. One at the very end may be half of a CRLF.
  const size_t searched = std::min(held_.size(), line_limit_bytes);
  size_t ready = held_.size() - searched;
  if (const size_t at = searched < 2 ? nowhere : std::string_view(held_).substr(ready, searched - 1).rfind('\r');
      at != nowhere) {
    ready += at + 1;
  }
  pass(std::string_view(held_).substr(0, ready));
  held_.erase(0, ready);
  return output_;
}

std::string_view LogFilter::flush() {
  output_.clear();
  pass(held_);
  held_.clear();
  return output_;
}

void LogFilter::pass_lines(std::string_view lines) {
  // The next possible position of each bare notice, and lastly of a notice with a header.
  std::vector<size_t> next(bare_.size() + 1);
  for (size_t at = 0; at < lines.size();) {
    for (size_t i = 0; i < next.size(); ++i) {
      if (next[i] > at) continue;
      next[i] = i < bare_.size() ? lines.find(bare_[i].text, at) : next_header_candidate(lines, at);
    }
    const size_t candidate = !next_line_.empty() ? at : *std::min_element(next.begin(), next.end());
    if (candidate == nowhere) return pass(lines.substr(at));
    const size_t begin = at + after_last_newline(lines.substr(at, candidate - at));
    const size_t end = lines.find('\n', candidate) + 1;
    pass(lines.substr(at, begin - at));
    pass_line(lines.substr(begin, end - begin));
    at = end;
  }
}

void LogFilter::pass_line(std::string_view line) {
  // Only as much is looked at as would have been held, had the line come in chunks.
  const size_t ending = line.ends_with("\r\n") ? 2 : 1;
  const size_t after_return = line.substr(0, line.size() - ending).rfind('\r') + 1;
  const size_t early = std::max(after_return, line.size() - std::min(line.size(), line_limit_bytes));
  pass(line.substr(0, early));
  line.remove_prefix(early);
  const std::string_view text = line.substr(0, line.size() - ending);
  const std::string expected = std::exchange(next_line_, {});
  if (!expected.empty() && matches_whole(without_labels(text), expected)) return;

  const auto [notice, begin] = trailing_notice(text);
  if (notice == nullptr) return pass(line);
  ++dropped_[notice->id];
  if (mid_line_ || !without_labels(text.substr(0, begin)).empty()) {
    pass(text.substr(0, begin));
    pass(line.substr(text.size()));
  }
  next_line_ = notice->next_line;
}

void LogFilter::pass(std::string_view bytes) {
  if (bytes.empty()) return;
  output_.append(bytes);
  mid_line_ = bytes.back() != '\n';
  next_line_.clear();
}

}  // namespace gpuprep
