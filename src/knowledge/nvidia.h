#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/version.h"

namespace gpuprep {

/// One of NVIDIA's libraries, and how it is packaged.
struct NvidiaLibrary {
  std::string_view stem;  ///< The soname up to ".so". "libcudnn" also stands for "libcudnn_ops".
  std::string_view title;
  std::string_view head;       ///< The stem of the library that it must match in release; its own if none.
  std::string_view directory;  ///< Under `site-packages/nvidia`.
  std::string_view wheel;      ///< Without "-cu12".
  std::string_view conda;
  bool apart;  ///< Not part of the toolkit: it keeps its directory and its wheel's suffix under CUDA 13.
  std::string_view symbol_prefix;

  std::string wheel_for(int cuda_major) const;
};

constexpr std::string_view driver_soname = "libcuda.so.1";

std::span<const NvidiaLibrary> nvidia_libraries();
/// The row for a soname, a stem or a path. The driver's own libraries have none.
const NvidiaLibrary* nvidia_library(std::string_view name);
/// "libcudnn" for "/usr/lib/libcudnn.so.9".
std::string stem_of(std::string_view name);
/// "libcufft.so.11" for "libcufft" and CUDA 12.
std::string toolkit_soname(std::string_view stem, const Version& cuda);
/// The first driver that runs programs of a CUDA major version.
std::string least_driver(int cuda_major);

}  // namespace gpuprep
