#pragma once

#include "base/text.h"
#include "base/version.h"

namespace gpuprep {

/// The code for AMD's GPUs in one file or directory.
struct GpuCode {
  std::string path{};
  Strings targets{};      ///< "gfx90a:xnack-". None if they could not be read.
  std::string problem{};  ///< Why not.
  bool damaged = false;   ///< The runtime cannot read them either.
  int compression = 0;    ///< The version of the format; 0 for none.
};

/// One of a distribution's shared objects. What it links through the distribution's other files counts as its own.
struct Binary {
  std::string path;
  bool damaged = false;     ///< It is absent, or the loader would refuse it.
  bool is_module = false;   ///< Python can import it.
  bool is_root = false;     ///< No other file of the distribution links it.
  bool uses_gpu = false;    ///< It links or names a GPU library or a framework's, or holds GPU code.
  std::string framework{};  ///< The one whose library it links.
  Strings opens{};          ///< The sonames of NVIDIA's libraries that it names without linking them.
  Strings architectures{};  ///< Of its own GPU code.
  std::optional<Version> cuda{};
  std::optional<Version> ptx_cuda{};
  Strings assertions{};      ///< "HEADER:LINE" for a few of those that it took from a framework's headers.
  bool for_numpy_1 = false;  ///< It was compiled against NumPy 1's C interface.
  bool uses_rocm = false;    ///< It links one of ROCm's libraries.
  std::optional<Version> rocm{};
  std::optional<GpuCode> hip_code{};

  bool has_gpu_code() const { return !architectures.empty() || hip_code; }
};

/// What the files of a GPU package are.
struct Contents {
  std::string record;     ///< That of its distribution.
  std::string site;       ///< The directory that its modules are named from.
  std::string problem{};  ///< Why they could not be read.
  std::vector<Binary> binaries{};
  bool loads_libraries = true;  ///< Its Python code may load libraries itself, or do without a module.
  Strings providers{};          ///< The files of any distribution that have a name which its binaries link.
};

/// The GPU packages of an environment.
struct Inventory {
  std::vector<Contents> packages;
  Strings required;  ///< The names of those, and of the frameworks' distributions, that another distribution requires.
  Strings optional{};       ///< The names of those that only frameworks require, which can do without them.
  Strings brought_along{};  ///< The frameworks' distributions that another package has asked for, and the user has not.
};

}  // namespace gpuprep
