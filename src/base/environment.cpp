#include "base/environment.h"

#include <unistd.h>

namespace gpuprep {

Environment::Environment(const Strings& entries) {
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    if (equals != std::string::npos) values_.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
}

Environment Environment::current() {
  Strings entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return Environment(entries);
}

std::optional<std::string> Environment::get(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return std::nullopt;
  return found->second;
}

void Environment::set(const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    values_[name] = *value;
  } else {
    values_.erase(name);
  }
}

Strings Environment::entries() const {
  Strings result;
  for (const auto& [name, value] : values_) result.push_back(std::string(name).append("=").append(value));
  return result;
}

}  // namespace gpuprep
