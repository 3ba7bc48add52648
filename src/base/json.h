#pragma once

#include <nlohmann/json.hpp>

#include <cmath>
#include <stdexcept>

#include "base/text.h"
#include "base/version.h"

// Writes and reads a struct from one list of its fields: `template <typename Field> void fields(Field&, Struct&)`
// calls `field("name", member)` for each. An enumeration has a function `names_of_values` instead.
namespace gpuprep {

using Json = nlohmann::ordered_json;
/// Unlike `Json`, it finds a key without a linear search, whatever the input holds.
using SavedJson = nlohmann::json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
inline Json or_null(const std::optional<Version>& version) { return version ? Json(version->str()) : Json(); }
inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

/// The text is ASCII, so that no control or direction character reaches a terminal, and it ends with a newline. Bytes
/// that are not UTF-8 become U+FFFD.
inline std::string dump(const Json& value, bool indented) {
  return value.dump(indented ? 2 : -1, ' ', true, Json::error_handler_t::replace) + "\n";
}

/// The value under these nested keys, or null if there is none.
inline const SavedJson& value_at(const SavedJson& document, const Strings& keys) {
  static const SavedJson absent;
  const SavedJson* value = &document;
  for (const std::string& key : keys) {
    const auto found = value->find(key);
    if (found == value->end()) return absent;
    value = &*found;
  }
  return *value;
}

/// The value as a string. It is empty if the value is of another type.
inline std::string string_of(const SavedJson& value) { return value.is_string() ? value.get<std::string>() : ""; }
inline std::string string_at(const SavedJson& table, const std::string& key) {
  return string_of(value_at(table, {key}));
}

template <typename Value>
concept NamedValues = requires(Value value) {
  names_of_values(value);
};
template <typename Value>
concept Optional = std::is_same_v<Value, std::optional<typename Value::value_type>>;
template <typename Value>
concept List = std::is_same_v<Value, std::vector<typename Value::value_type>>;

struct FieldWriter {
  Json json = Json::object();

  template <typename Value>
  void operator()(const char* name, Value& value) {
    json[name] = write(value);
  }

  template <typename Value>
  static Json write(Value& value) {
    if constexpr (Optional<Value>) {
      return value ? write(*value) : Json();
    } else if constexpr (List<Value>) {
      Json items = Json::array();
      for (auto& item : value) items.push_back(write(item));
      return items;
    } else if constexpr (NamedValues<Value>) {
      return names_of_values(value).at(static_cast<size_t>(value));
    } else if constexpr (std::is_same_v<Value, Version>) {
      return value.str();
    } else if constexpr (std::is_same_v<Value, std::string>) {
      return or_null(value);
    } else if constexpr (std::is_class_v<Value>) {
      FieldWriter writer;
      fields(writer, value);
      return std::move(writer.json);
    } else {
      return value;
    }
  }
};

/// Leaves a member alone if its field is absent, null, or a name that only a later release knows. Throws on a field of
/// another type.
struct FieldReader {
  const SavedJson& json;

  template <typename Value>
  void operator()(const char* name, Value& value) const {
    if (const auto found = json.find(name); found != json.end()) read(*found, value);
  }

  template <typename Value>
  static void read(const SavedJson& saved, Value& value) {
    if (saved.is_null()) return;
    if constexpr (std::is_same_v<Value, std::optional<Version>>) {
      value = Version::parse(saved.get<std::string>());
    } else if constexpr (Optional<Value>) {
      read(saved, value.emplace());
    } else if constexpr (List<Value>) {
      for (const SavedJson& item : saved.get_ref<const SavedJson::array_t&>()) read(item, value.emplace_back());
    } else if constexpr (NamedValues<Value>) {
      const auto names = names_of_values(value);
      const auto found = std::find(names.begin(), names.end(), saved.get<std::string>());
      if (found != names.end()) value = static_cast<Value>(found - names.begin());
    } else if constexpr (std::is_same_v<Value, std::string> || std::is_same_v<Value, bool>) {
      saved.get_to(value);
    } else if constexpr (std::is_class_v<Value>) {
      if (!saved.is_object()) throw std::range_error("not an object");
      FieldReader reader{saved};
      fields(reader, value);
    } else {
      // Some tools write every number back with a point. The library would cast any number, whatever its size.
      const auto number = saved.get<double>();
      const double most = sizeof(Value) < 8 ? INT32_MAX : 0x1p63;
      if (std::trunc(number) != number || number > most || number < (std::is_unsigned_v<Value> ? 0 : -most))
        throw std::range_error("not an integer");
      value = static_cast<Value>(static_cast<std::conditional_t<std::is_unsigned_v<Value>, uint64_t, int64_t>>(number));
    }
  }
};

}  // namespace gpuprep
