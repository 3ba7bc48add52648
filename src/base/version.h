#pragma once

#include <compare>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprep {

/// Dotted numbers. A part that is absent compares as 0.
class Version {
 public:
  Version(std::initializer_list<int> parts) : parts_(parts) {}
  /// The numbers that start `text`: "2.11.0+cu130" is 2.11.0.
  static std::optional<Version> parse(std::string_view text);

  int part(size_t index) const { return index < parts_.size() ? parts_[index] : 0; }
  size_t size() const { return parts_.size(); }
  /// The major and minor numbers alone.
  Version release() const { return {part(0), part(1)}; }
  /// Whether it starts with all of `start`'s parts.
  bool starts_with(const Version& start) const;
  std::string str() const;

  std::strong_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }

 private:
  std::vector<int> parts_;
};

/// Comparisons with commas between, as in PEP 440: ">=2.5,<2.9". `==` and `!=` look only at the parts that they give.
class VersionRange {
 public:
  /// The empty text gives the range of all versions.
  static std::optional<VersionRange> parse(std::string_view text);

  bool contains(const Version& version) const;
  /// The lowest version that it allows, if it has a lower bound.
  std::optional<Version> least() const;

 private:
  std::vector<std::pair<std::string, Version>> clauses_;
};

}  // namespace gpuprep
