#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

#include "base/version.h"
#include "model/finding.h"

namespace gpuprep {

using Json = nlohmann::ordered_json;

/// The value of the "schema" field of every document.
constexpr int json_schema = 1;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json or_null(const std::optional<Version>& version);
/// Null for an empty text.
Json or_null(const std::string& text);

/// Ends with a newline. Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& value, bool indented);

Json finding_json(const Finding& finding);

}  // namespace gpuprep
