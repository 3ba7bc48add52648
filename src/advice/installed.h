#pragma once

#include "knowledge/knowledge.h"
#include "model/report.h"
#include "python/requirement.h"

namespace gpuprep {

/// What one distribution asks of another.
struct Constraint {
  Requirement requirement;
  bool of_extra = false;  ///< Nothing records whether that extra was asked for, but the installed version meets it.
};

/// A wheel that is installed.
struct InstalledWheel {
  const Distribution* distribution = nullptr;
  std::vector<Requirement> declared{};
  /// Those that hold here, and what its GPU build needs and does not declare.
  std::vector<Constraint> constraints{};
  const Observed* gpu = nullptr;  ///< If it is a framework or a GPU package.
  bool from_conda = false;        ///< conda has installed it, so pip must leave it alone.
  bool from_index = true;

  const std::string& version() const { return distribution->version; }
};

/// The wheels of an environment, without the project that it is made for, whose requirements its tool will change.
struct InstalledWheels {
  /// The report must outlive it.
  InstalledWheels(const Report& report, const Filesystem& files, const Platform& here);

  const InstalledWheel* find(const std::string& name) const {
    const auto found = by_name.find(name);
    return found == by_name.end() ? nullptr : &found->second;
  }
  /// "A requires B>=2" for each requirement that is not met.
  Strings unmet_requirements() const;

  WheelPlatform platform;
  std::map<std::string, InstalledWheel> by_name;
};

}  // namespace gpuprep
