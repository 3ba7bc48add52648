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
  std::string str() const;

  std::strong_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }

 private:
  std::vector<int> parts_;
};

}  // namespace gpuprep
