#include "report/json_splitter.h"

#include "base/secrets.h"

namespace gpuprep {
namespace {

/// The length of the launcher's label that starts `line`, or 0.
size_t label_length(std::string_view line) {
  const size_t start = line.find_first_not_of(' ');
  const size_t stop = line.substr(0, 300).find_first_of(": \"{", start);
  if (stop == std::string_view::npos || stop == start) return 0;
  if (line[stop] == ':') return stop + (line.substr(stop).starts_with(": ") ? 2 : 1);
  return line[stop] == ' ' && line[start] == '[' && line[stop - 1] == ']' && stop - start > 2 ? stop + 1 : 0;
}

/// Recognises the start of a report. No object that is nested inside a report starts this way.
bool starts_report(std::string_view text) {
  return text == "{" || (text.starts_with('{') && contains(text, "\"schema\""));
}

std::string line_excerpt(std::string_view line) {
  const std::string text = without_credentials(line);
  return text.size() > 80 ? text.substr(0, 77) + "..." : text;
}

}  // namespace

void JsonSplitter::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    if (std::exchange(after_return_, false) && bytes[0] == '\n') bytes.remove_prefix(1);
    const auto is_break = [](char c) { return c == '\n' || c == '\r'; };
    const auto length = static_cast<size_t>(std::find_if(bytes.begin(), bytes.end(), is_break) - bytes.begin());
    const size_t room = document_limit_bytes - partial_.size();
    partial_.append(bytes.substr(0, std::min(length, room)));
    if (length > room) {
      take_part_of_long_line();
      bytes.remove_prefix(room);
      continue;
    }
    if (length == bytes.size()) return;
    after_return_ = bytes[length] == '\r';
    bytes.remove_prefix(length + 1);
    if (long_label_) take_part_of_long_line();
    ++line_;
    if (!std::exchange(long_label_, std::nullopt)) take_line(partial_);
    long_line_refused_ = false;
    partial_.clear();
  }
}

void JsonSplitter::take_part_of_long_line() {
  const size_t start = long_label_ ? 0 : label_length(partial_);
  if (!long_label_) long_label_ = partial_.substr(0, start);
  long_line_refused_ = long_line_refused_ || !scan_objects(*long_label_, partial_, start, line_ + 1);
  partial_.clear();
}

void JsonSplitter::finish() {
  feed("\n");
  joiner_.finish([this](size_t number, const std::string& start) { abandon({number, start}); });
  for (const auto& [label, draft] : drafts_) abandon(draft);
  drafts_.clear();
}

void JsonSplitter::abandon(const Draft& draft) {
  if (!draft.refused) sink_({draft.line, fail("starts a report that is cut short: {}", line_excerpt(draft.text))});
}

void JsonSplitter::take_line(std::string_view line) {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of("\xef\xbb\xbf\xfe\xff")));  // A byte-order mark.
  if (!joiner_.wants(line)) return scan(line, line_);
  scan(joiner_.take(line, line_, [this](size_t number, const std::string& report) { scan(report, number); }), line_);
}

void JsonSplitter::scan(std::string_view line, size_t number) {
  const std::string_view label = line.substr(0, label_length(line));
  if (const auto draft = drafts_.find(label); draft != drafts_.end() && starts_report(line.substr(label.size()))) {
    abandon(draft->second);
    drafts_.erase(draft);
  }
  scan_objects(label, line, label.size(), number);
}

bool JsonSplitter::scan_objects(std::string_view label, std::string_view line, size_t start, size_t number) {
  std::string_view text = line.substr(start);
  auto draft = drafts_.find(label);
  // Lines are joined with nothing between, because `srun --label` breaks a long one anywhere.
  for (std::string_view quoted = line;; quoted = text) {
    if (draft == drafts_.end()) {
      // With the punctuation of an array of reports, as `jq -s` writes.
      text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t[],")));
      if (text.empty()) return true;
      if (text[0] != '{') {
        sink_({number, fail("is not a report: {}", line_excerpt(quoted))});
        return false;
      }
      draft = drafts_.emplace(label, Draft{number}).first;
    }
    const auto rest = extend(draft->second, text);
    if (!rest) return true;
    if (!draft->second.refused) sink_({draft->second.line, std::move(draft->second.text)});
    drafts_.erase(std::exchange(draft, drafts_.end()));
    text = *rest;
  }
}

std::optional<std::string_view> JsonSplitter::extend(Draft& draft, std::string_view text) {
  size_t length = 0;
  size_t deepest = 0;
  bool closed = false;
  for (; length < text.size() && !closed; ++length) {
    const char c = text[length];
    if (draft.in_string) {
      draft.in_string = draft.escaped || c != '"';
      draft.escaped = !draft.escaped && c == '\\';
    } else if (c == '"') {
      draft.in_string = true;
    } else if (c == '{' || c == '[') {
      deepest = std::max(deepest, ++draft.depth);
    } else if (c == '}' || c == ']') {
      closed = --draft.depth == 0;
    }
  }
  if (!draft.refused && (deepest > document_limit_depth || draft.text.size() + length > document_limit_bytes)) {
    draft.refused = true;
    sink_({draft.line, deepest > document_limit_depth
                           ? fail("is nested more than {} deep", document_limit_depth)
                           : fail("starts a report longer than {} MiB", document_limit_bytes >> 20U)});
  }
  if (!draft.refused) draft.text.append(text.substr(0, length));
  return closed ? std::optional(text.substr(length)) : std::nullopt;
}

}  // namespace gpuprep
