#pragma once

#include "model/report.h"
#include "packages/binary.h"
#include "packages/installation.h"
#include "packages/loading.h"
#include "vendors/amd/rocm_installs.h"
#include "vendors/nvidia/cuda_installs.h"

// What differs between builds for one vendor and for the other, in cuda.cpp and rocm.cpp.
namespace gpuprep {

struct Toolkit {
  /// Adds what a package's file links of this toolkit, and its code for these GPUs.
  void (*read_binary)(BinaryFacts& facts, const ElfFile& elf, const PartReader& read, const Knowledge& knowledge);
  /// Describes a program of no framework, and returns whether it is sure to be for this toolkit.
  bool (*describe_program)(Component& component, const Loaded& loaded, const Installation& installation);
  /// Opens what the toolkit's libraries open for themselves.
  void (*open_parts)(const Component& component, const Installation& installation, Loading& loading);
  /// Takes a package's code from the files that it loads.
  void (*take_code)(Observed& package, const Installation& installation, Loading& loading);
  /// Adds what the libraries that a build has loaded say of it.
  void (*describe_libraries)(Observed& framework, const Installation& installation);
};

extern const Toolkit cuda_toolkit;
extern const Toolkit rocm_toolkit;
constexpr std::array<const Toolkit*, 2> all_toolkits{&cuda_toolkit, &rocm_toolkit};
const Toolkit& toolkit_of(const Component& component);

/// Which toolkit a GPU package was built for.
BuildKind toolkit_kind(const Component& package, const std::vector<Component>& frameworks);

/// The toolkits on a machine, which are looked for when one is first needed. The arguments must outlive it.
class InstalledToolkits {
 public:
  InstalledToolkits(const Installation& installation, Identifier& identifier)
      : installation_(installation), identifier_(&identifier) {}

  const std::vector<CudaInstall>& cuda();
  /// Fills in the other files that could serve a build for one of its libraries.
  void find_candidates(Library& library, const Observed& framework, const LoaderModel& model,
                       const std::string& library_path);

 private:
  Installation installation_;
  Identifier* identifier_;
  std::optional<std::vector<CudaInstall>> cuda_;
  std::optional<std::vector<RocmInstall>> rocm_;
};

}  // namespace gpuprep
