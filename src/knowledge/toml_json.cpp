#include "knowledge/toml_json.h"

#include "knowledge/toml_parser.h"

namespace gpuprep {
namespace {

SavedJson json_of(const toml::node& node) {
  SavedJson json;
  if (const auto* table = node.as_table()) {
    for (const auto& [key, value] : *table) json[std::string(key.str())] = json_of(value);
  } else if (const auto* items = node.as_array()) {
    for (const toml::node& item : *items) json.push_back(json_of(item));
  } else if (node.is_string()) {
    json = node.value_or(std::string());
  } else if (node.is_boolean()) {
    json = node.value_or(false);
  }
  return json;
}

}  // namespace

Result<SavedJson> toml_as_json(std::string_view text) {
  try {
    return json_of(parse_toml(text));
  } catch (const toml::parse_error& error) {
    return fail("{}: {}", error.source().begin.line, error.description());
  }
}

}  // namespace gpuprep
