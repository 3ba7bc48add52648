#include "base/version.h"

#include "base/text.h"

namespace gpuprep {

std::optional<Version> Version::parse(std::string_view text) {
  Version version({});
  for (const std::string& field : split(text.substr(0, text.find_first_not_of("0123456789.")), ".")) {
    const auto number = parse_integer<int>(field);
    if (!number) break;
    version.parts_.push_back(*number);
  }
  if (version.parts_.empty()) return std::nullopt;
  return version;
}

std::string Version::str() const {
  Strings fields;
  for (const int number : parts_) fields.push_back(std::to_string(number));
  return join(fields, ".");
}

std::strong_ordering Version::operator<=>(const Version& other) const {
  for (size_t i = 0; i < std::max(size(), other.size()); ++i) {
    if (part(i) != other.part(i)) return part(i) <=> other.part(i);
  }
  return std::strong_ordering::equal;
}

}  // namespace gpuprep
