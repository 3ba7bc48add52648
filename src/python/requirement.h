#pragma once

#include <array>

#include "base/text.h"
#include "base/version.h"

// Sources: "Version specifiers" (PEP 440) and "Dependency specifiers" (PEP 508) in the Python packaging specifications.
namespace gpuprep {

/// A distribution's version, such as "2.15.0.post1" or "2.7.1+cu118".
struct WheelVersion {
  int epoch = 0;
  Version release{0};
  std::array<int64_t, 4>
      stage{};  ///< The kind and number of its pre-release, and its post and dev numbers, as they sort.
  std::string local{};

  static std::optional<WheelVersion> parse(std::string_view text);
  /// Without the local part.
  std::strong_ordering compare(const WheelVersion& other) const;
};

/// What wheels are chosen by, and markers evaluated for. What is unknown is empty, and excludes no wheel.
struct WheelPlatform {
  std::string cpu;
  std::optional<Version> glibc;
  std::string abi;  ///< As `Python::tag` gives it.

  /// Later than any patch release of its minor version.
  std::optional<Version> python() const;
};

/// Such as `cupy[all]>=13; python_version < "3.13"`.
struct Requirement {
  std::string name;  ///< Normalised, as the extras are.
  Strings extras{};
  Strings specifiers{};  ///< Such as ">=0.5".
  std::string marker{};
  std::string url{};

  static std::optional<Requirement> parse(std::string_view text);
  /// Pre-releases are allowed. A version that cannot be read is allowed only where any is.
  bool allows(std::string_view version) const;
  /// Whether its marker holds.
  bool applies(const WheelPlatform& platform, const std::string& extra = "") const;
  /// The version that it names, if it allows no other.
  std::optional<std::string> pinned() const;
  /// Without the marker.
  std::string str() const;
};

/// Whether any version could meet all of a requirement's specifiers.
bool is_satisfiable(const Requirement& requirement);
/// Whether every version that a requirement allows meets a further specifier.
bool implies(Requirement requirement, const std::string& specifier);
/// Those that can be read.
std::vector<Requirement> parse_each(const Strings& texts);
/// Those that hold on a platform with these extras.
std::vector<Requirement> active_requirements(const std::vector<Requirement>& declared, const WheelPlatform& platform,
                                             const Strings& extras = {});
/// The `Requires-Dist` lines of a wheel's `METADATA`.
std::vector<Requirement> parse_requirements(std::string_view metadata);

inline std::string public_version(std::string_view version) {
  return std::string(version.substr(0, version.find('+')));
}

}  // namespace gpuprep
