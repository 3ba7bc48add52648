#include "packages/toolkit.h"

namespace gpuprep {

const Toolkit& toolkit_of(const Component& component) {
  return component.vendor() == Vendor::amd ? rocm_toolkit : cuda_toolkit;
}

/// One that loads into a framework follows that. Some others have files for both vendors, and count as CUDA's.
BuildKind toolkit_kind(const Component& package, const std::vector<Component>& frameworks) {
  const auto is_rocm_parent = [&](const Component& framework) {
    return framework.data == package.parent->data && framework.kind == BuildKind::rocm;
  };
  const std::vector<Binary>& binaries = package.contents->binaries;
  const auto for_cuda = [](const Binary& binary) { return binary.cuda || !binary.architectures.empty(); };
  const auto for_rocm = [](const Binary& binary) { return binary.uses_rocm; };
  const bool rocm = package.parent && !package.parent->package.empty()
                        ? std::any_of(frameworks.begin(), frameworks.end(), is_rocm_parent)
                        : std::any_of(binaries.begin(), binaries.end(), for_rocm) &&
                              std::none_of(binaries.begin(), binaries.end(), for_cuda);
  return rocm ? BuildKind::rocm : BuildKind::cuda;
}

const std::vector<CudaInstall>& InstalledToolkits::cuda() {
  const auto& [python, environment, knowledge, cache] = installation_;
  if (!cuda_) cuda_ = find_cuda_installs(python, environment, knowledge.nvidia, cache.files());
  return *cuda_;
}

void InstalledToolkits::find_candidates(Library& library, const Observed& framework, const LoaderModel& model,
                                        const std::string& library_path) {
  const auto& [python, environment, knowledge, cache] = installation_;
  if (framework.kind != BuildKind::rocm || knowledge.nvidia.library(library.soname) != nullptr)
    return CandidateFinder{knowledge.nvidia, cache, *identifier_}.find(library, cuda(), model);
  if (!rocm_) rocm_ = find_rocm_installs(python, environment, knowledge.amd, cache.files());
  std::vector<RocmInstall> installs = *rocm_;
  if (const Library* hip = framework.library(hip_stem); hip != nullptr && hip->state == LibraryState::found)
    installs.insert(installs.begin(), {"the ROCm whose HIP it loads", {paths::parent(hip->file->path)}});
  for (const std::string& directory : words(library_path, ":")) installs.push_back({"the search path", {directory}});
  find_rocm_candidates(library, framework.code.rocm, installs, knowledge.amd, cache);
}

}  // namespace gpuprep
