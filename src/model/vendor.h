#pragma once

#include <array>
#include <string_view>

namespace gpuprep {

enum class Vendor { nvidia, amd };
constexpr std::array<Vendor, 2> all_vendors{Vendor::nvidia, Vendor::amd};

/// What shared code may know of a vendor.
struct VendorTraits {
  std::string_view maker;
  std::string_view toolkit;
  std::string_view runtime;
  std::string_view home_variable;  ///< It names a toolkit's directory.
  bool on_default_index = false;   ///< The builds in the table of releases are for its cards.
  /// Its runtime comes with each program, and a model of the masks answers where that cannot be asked.
  bool runtime_is_programs = false;
  /// Its libraries find more than their dependencies by their own path, and may bring their own copies of the system's.
  bool libraries_stay_in_place = false;
  bool lists_graphics_processes = false;
};

constexpr VendorTraits traits_of(Vendor vendor) {
  if (vendor == Vendor::amd) return {"AMD", "ROCm", "HIP", "ROCM_PATH", false, true, true, false};
  return {"NVIDIA", "CUDA", "CUDA", "CUDA_HOME", true, false, false, true};
}

}  // namespace gpuprep
