#pragma once

#include <functional>
#include <map>

#include "base/version.h"
#include "knowledge/files.h"

namespace gpuprep {

/// One table of a data file. A value that is absent or of the wrong type reads as empty, and the first such fault is
/// kept for `read_rows`. A key that nobody asks for is a fault too.
class Row {
 public:
  using Reader = std::function<void(Row&)>;
  struct State;

  explicit Row(State& state) : state_(&state) {}

  /// The key must be there, and its value must not be empty.
  std::string text(std::string_view key);
  std::optional<std::string> optional_text(std::string_view key);
  std::string text_or(std::string_view key, std::string_view otherwise) {
    return optional_text(key).value_or(std::string(otherwise));
  }
  Strings texts(std::string_view key);
  std::map<std::string, std::string> text_table(std::string_view key);
  std::optional<bool> optional_flag(std::string_view key);
  bool flag(std::string_view key) { return optional_flag(key).value_or(false); }
  std::optional<int> integer(std::string_view key);
  std::optional<Version> version(std::string_view key);
  /// The enumerator at the place of the value among `names`. The key must be there unless there is an `otherwise`.
  template <typename Enum>
  Enum choice(std::string_view key, const Strings& names, std::optional<Enum> otherwise = std::nullopt) {
    const auto name = otherwise ? optional_text(key) : text(key);
    const auto place = name ? std::find(names.begin(), names.end(), *name) : names.end();
    if (name && place == names.end()) reject(key, formatted("`{}` is not one of {}", *name, join(names, ", ")));
    return place != names.end() ? static_cast<Enum>(place - names.begin()) : otherwise.value_or(Enum());
  }

  /// Reads a table, if it is there.
  void table(std::string_view key, const Reader& read);
  /// Reads each of an array of tables. Each must cite its `source`, or lie in a table that does.
  void each(std::string_view key, const Reader& read);
  /// Accepts a key, if it is there, that another reader is for.
  void pass_over(std::string_view key);
  /// Records a fault at the line of `key`, or of this table if it has no such key.
  void reject(std::string_view key, const std::string& cause);

 private:
  State* state_;
};

/// Reads each file's top-level table. The error is "PATH:LINE: cause", with `EINVAL`.
Result<void> read_rows(const std::vector<KnowledgeFile>& files, const Row::Reader& read);
/// Reads the built-in files whose names start with `prefix`. A fault in one is a bug in gpuprep, so it throws
/// `std::logic_error` with the message of `read_rows`.
void read_built_in_rows(std::string_view prefix, const Row::Reader& read);

}  // namespace gpuprep
