#pragma once

#include <map>

#include "base/text.h"

namespace gpuprep {

/// A set of environment variables, as a value. An unset variable and an empty one differ.
class Environment {
 public:
  Environment() = default;
  /// Reads "NAME=value" entries. If a name occurs twice, the first counts, as for `getenv`.
  explicit Environment(const Strings& entries);
  /// This process's variables now.
  static Environment current();

  std::optional<std::string> get(std::string_view name) const;
  /// The value, with an unset variable read as empty.
  std::string text(std::string_view name) const { return get(name).value_or(""); }
  /// Passing no value unsets the variable.
  void set(const std::string& name, const std::optional<std::string>& value);
  const std::map<std::string, std::string, std::less<>>& values() const { return values_; }
  /// "NAME=value" entries.
  Strings entries() const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace gpuprep
