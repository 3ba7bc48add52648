#include "base/version.h"

#include "base/text.h"

namespace gpuprep {

std::optional<Version> Version::parse(std::string_view text) {
  Version version({});
  version.parts_.reserve(4);
  for (text = text.substr(0, text.find_first_not_of("0123456789.")); !text.empty();) {
    const std::string_view field = text.substr(0, text.find('.'));
    const auto number = parse_integer<int>(field);
    if (!number) break;
    version.parts_.push_back(*number);
    text.remove_prefix(std::min(field.size() + 1, text.size()));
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

bool Version::starts_with(const Version& start) const {
  for (size_t i = 0; i < start.size(); ++i) {
    if (part(i) != start.part(i)) return false;
  }
  return true;
}

std::optional<VersionRange> VersionRange::parse(std::string_view text) {
  VersionRange range;
  for (const std::string& clause : words(replace_all(text, " ", ""), ",")) {
    const std::string comparison = clause.substr(0, clause.find_first_of("0123456789"));
    const auto version = Version::parse(clause.substr(comparison.size()));
    // conda writes "9.3.*" or "=9.3" for "==9.3".
    if (!version || !has(Strings{"", "=", "==", "!=", "<", "<=", ">", ">=", "~="}, comparison)) return std::nullopt;
    range.clauses_.emplace_back(comparison.empty() || comparison == "=" ? "==" : comparison, *version);
  }
  return range;
}

bool VersionRange::contains(const Version& version) const {
  return std::all_of(clauses_.begin(), clauses_.end(), [&](const auto& clause) {
    const auto& [comparison, bound] = clause;
    if (comparison == "==" || comparison == "!=") return version.starts_with(bound) == (comparison == "==");
    if (version == bound) return comparison.ends_with('=');
    return (version < bound) == comparison.starts_with('<');
  });
}

std::optional<Version> VersionRange::least() const {
  for (const auto& [comparison, bound] : clauses_) {
    if (comparison[0] != '<' && comparison[0] != '!') return bound;
  }
  return std::nullopt;
}

}  // namespace gpuprep
