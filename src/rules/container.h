#pragma once

#include "knowledge/cards.h"
#include "model/image.h"
#include "model/report.h"

// The faults that come of putting a host's driver into another system. Source: the NVIDIA Container Toolkit's manual,
// and NVIDIA's guide to CUDA compatibility.
namespace gpuprep {

/// A `libcuda.so.1` of the system's own that a program finds before the host's.
struct BakedDriver {
  std::string path;  ///< With links resolved.
  FoundBy found_by;
  std::vector<int> served_branches{};  ///< Those of the host that a forward-compatible one lists.

  /// That in its file's name. A stub has none.
  std::optional<Version> version() const {
    const auto number = Soname(path).version();
    return number && number->size() > 1 ? number : std::nullopt;
  }
};

/// A library of the host's that a container runtime puts in.
struct HostLibraryNeed {
  std::string path;
  std::optional<Version> glibc{};  ///< The oldest that can load it.
};

/// None if all load with this glibc. `are_essential` says that no program gets a GPU without them.
std::optional<Finding> old_glibc_finding(const std::vector<HostLibraryNeed>& needs, const Version& glibc,
                                         bool are_essential);
/// None if it works on this host, or nothing is known of the host's driver.
std::optional<Finding> baked_driver_finding(const BakedDriver& driver, const Machine& host, const CardData& cards);
/// What NVIDIA's variables in an image have a container runtime refuse or leave out. An error means no GPU.
Findings image_variable_findings(const Environment& variables, const Machine& host);

}  // namespace gpuprep
