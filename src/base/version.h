#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Versions, and comparisons with them. Source: "Version specifiers" (PEP 440) in the Python packaging specifications.
namespace gpuprep {

/// Dotted numbers, such as the version of a driver or a library. A part that is absent compares as 0.
class Version {
 public:
  Version(std::initializer_list<int> parts) : parts_(parts) {}
  /// Reads the numbers that start `text`: "2.11.0+cu130" is 2.11.0.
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

/// A version as PEP 440 defines it, such as "2.15.0.post1" or "2.7.1+cu118".
struct WheelVersion {
  enum class Phase { alpha, beta, candidate };

  uint64_t epoch = 0;
  std::vector<uint64_t> release{};
  std::optional<std::pair<Phase, uint64_t>> pre{};
  std::optional<uint64_t> post{};
  std::optional<uint64_t> dev{};
  std::string local{};  ///< What follows the "+", in its normal form.

  static std::optional<WheelVersion> parse(std::string_view text);
  static WheelVersion of(const Version& numbers);
  /// Orders two versions, ignoring their local parts.
  std::strong_ordering compare(const WheelVersion& other) const;
};

/// One comparison with a version, such as ">=2.5", "~=2.8.0" or "==9.*". Pre-releases are allowed.
class Specifier {
 public:
  enum class Operator { identical, equal, unequal, compatible, at_most, at_least, less, greater };

  /// Also accepts three forms that old wheels use and PEP 440 forbids: ">=1.*", ">=1+local" and "~=1".
  static std::optional<Specifier> parse(std::string_view text);

  /// A text that is no version meets only "===".
  bool allows(std::string_view version) const;
  bool allows(const WheelVersion& version) const;

  Operator comparison() const { return comparison_; }
  /// The version as it was written, without a final ".*".
  const std::string& bound() const { return bound_text_; }
  bool has_wildcard() const { return has_wildcard_; }
  /// The specifier as it was written, without spaces.
  std::string str() const;

 private:
  Operator comparison_ = Operator::equal;
  std::string bound_text_;
  WheelVersion bound_;
  bool has_wildcard_ = false;
};

/// Specifiers with commas between, such as ">=2.5,<2.9", for judging a `Version`.
///
/// A `Version` has only numbers, so each bound is reduced to its numbers: "<9.0a0" means "<9.0". As in the data files
/// and in conda, "==9.3", "=9.3" and "9.3" all mean "==9.3.*". Use `Requirement::allows` for pip's exact answer.
class VersionRange {
 public:
  /// The empty text gives the range of all versions.
  static std::optional<VersionRange> parse(std::string_view text);

  bool contains(const Version& version) const;
  /// The first lower bound, if the range has one.
  std::optional<Version> least() const;

 private:
  std::vector<Specifier> specifiers_;
};

}  // namespace gpuprep
