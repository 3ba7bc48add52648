#include "logs/notebook.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace gpuprep {

bool NotebookText::detect(std::string_view start) {
  start = trim(start);
  if (start.starts_with("```")) start = trim(text_after(start, "\n").value_or(""));
  if (!start.starts_with('{')) return false;
  const std::string_view first = trim(start.substr(1));
  if (first.starts_with("\"cells\"") || first.starts_with("\"nbformat")) return true;
  return first.starts_with("\"metadata\"") && (contains(first, "\"nbformat\"") || contains(first, "\"kernelspec\""));
}

Result<std::string_view> NotebookText::feed(std::string_view bytes) {
  output_.clear();
  while (!bytes.empty()) {
    size_t used = 1;
    const char c = bytes[0];
    if (!in_string_) {
      if (const auto taken = take_structure(c); !taken) return failure_of(taken);
    } else if (!escape_.empty() || c == '\\') {
      take_escaped(c);
    } else if (c == '"') {
      in_string_ = false;
      if (destination_ == &key_) levels_.back().key = key_;
      if (destination_ == &error_) put(levels_.back().key == "ename" ? ": " : " ");
      if (destination_ == &output_ && levels_.back().key == "traceback") put("\r");
    } else {
      while (used < bytes.size() && bytes[used] != '"' && bytes[used] != '\\') ++used;
      put(bytes.substr(0, used));
    }
    bytes.remove_prefix(used);
  }
  return output_;
}

Result<void> NotebookText::take_structure(char c) {
  if (c == '{' || c == '[') {
    if (levels_.size() == nesting_limit) return fail("it is a notebook nested deeper than {} levels", nesting_limit);
    const std::string key = levels_.empty() ? "" : levels_.back().key;
    levels_.push_back({c == '{', key, key == "outputs" || (!levels_.empty() && levels_.back().in_outputs)});
    expects_key_ = c == '{';
  } else if (c == '\n' || levels_.empty()) {
    // Whatever was appended to the notebook may be what matters.
    output_ += c;
  } else if (c == '}' || c == ']') {
    levels_.pop_back();
    expects_key_ = false;
    if (c == ']' || levels_.empty() || levels_.back().key != "outputs") return {};
    output_.append(has_traceback_ ? "" : error_).append("\r");
    error_.clear();
    has_traceback_ = false;
  } else if (c == ',' || c == ':') {
    expects_key_ = c == ',' && levels_.back().object;
  } else if (c == '"') {
    open_string();
  }
  return {};
}

void NotebookText::open_string() {
  in_string_ = true;
  destination_ = nullptr;
  const Level& level = levels_.back();
  if (expects_key_) {
    key_.clear();
    destination_ = &key_;
  } else if (level.in_outputs && (level.key == "ename" || level.key == "evalue")) {
    destination_ = &error_;
  } else if (level.in_outputs && (level.key == "text" || level.key == "text/plain" || level.key == "traceback")) {
    has_traceback_ = has_traceback_ || level.key == "traceback";
    destination_ = &output_;
  }
}

void NotebookText::take_escaped(char c) {
  escape_ += c;
  if (escape_.size() < 2 || (escape_[1] == 'u' && escape_.size() < 6)) return;
  if (destination_ != nullptr) {
    // An escape that does not parse, such as half of a surrogate pair, becomes a space.
    const auto parsed = nlohmann::ordered_json::parse('"' + escape_ + '"', nullptr, false);
    const std::string character = parsed.is_string() ? parsed.get<std::string>() : " ";
    if (character[0] != '\0') put(character == "\n" ? "\r" : contains("\t\b\f", character) ? " " : character);
  }
  escape_.clear();
}

void NotebookText::put(std::string_view text) {
  constexpr size_t kept_bytes = 4096;
  if (destination_ == nullptr) return;
  destination_->append(destination_ == &output_ ? text : text.substr(0, kept_bytes - destination_->size()));
}

}  // namespace gpuprep
