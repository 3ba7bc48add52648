#include "diagnosis/faults.h"

#include "base/format.h"
#include "knowledge/nvidia.h"

namespace gpuprep {
namespace {

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// `cublas` is the version that serves several GPUs, if one does.
const VersionRule* broken_rule(const LibraryFile& file, const Build& build, const std::optional<Version>& cublas = {}) {
  const VersionRule* worst = nullptr;
  for (const VersionRule& rule : build.version_rules) {
    if (stem_of(file.soname) != rule.stem || !file.version || cublas < rule.beside_cublas) continue;
    const bool refused =
        rule.refused && Version{file.version->part(0), file.version->part(1), file.version->part(2)} == *rule.refused;
    if ((refused || *file.version < rule.least) && (worst == nullptr || rule.lost > worst->lost)) worst = &rule;
  }
  return worst;
}

/// cuRAND stands alone, and keeps its interface from one CUDA to the next.
bool is_for_other_cuda(const LibraryFile& file, const Build& build) {
  return file.cuda && build.cuda && file.cuda->part(0) != build.cuda->part(0) && !file.soname.starts_with("libcurand");
}

std::optional<Fault> loading_fault(const Library& library) {
  const auto fault = [&](FaultKind kind, std::string detail) {
    return Fault{&library, kind, library.need, std::move(detail)};
  };
  if (library.state == LibraryState::missing) return fault(FaultKind::absent, library.problem);
  const LibraryFile& file = *library.file;
  if (library.state == LibraryState::corrupt || library.state == LibraryState::fatal) {
    return fault(FaultKind::corrupt, formatted("{} cannot be loaded: {}", file.path, library.problem));
  }
  if (nvidia_library(library.soname) != nullptr && !file.soname.empty() && file.soname != library.soname) {
    // If it loads all the same, the GPU is listed and the first call goes wrong.
    const Need lost = library.state == LibraryState::found ? std::min(library.need, Need::feature) : library.need;
    return Fault{&library, FaultKind::mislinked, lost, formatted("{} is really {}", file.path, file.soname)};
  }
  if (library.state == LibraryState::incompatible) {
    return fault(FaultKind::incompatible,
                 formatted("{} cannot use {}: {}", base_name(library.needed_by), file.path, library.problem));
  }
  return std::nullopt;
}

/// cuDNN's front library only passes calls on, so the part that it opens first decides the version. A mere mixture is
/// a risk and no more: a real H200 ran convolutions on several mixtures of 9.14 and 9.19.
Need lost_to_stray(const LibraryFile& file, const Build& build) {
  if (!has(Strings{"libcudnn_graph", "libcudnn_ops_infer"}, stem_of(file.soname))) return Need::optional;
  const VersionRule* rule = broken_rule({file.path, "libcudnn.so", file.version, {}}, build);
  return rule != nullptr ? rule->lost : Need::optional;
}

std::optional<Fault> release_fault(const Library& library, const FrameworkReport& framework, const CudaDriver& driver) {
  const Build& build = framework.build;
  const Library* cublas = framework.library("libcublas");
  const bool several = driver.devices.size() > 1 && cublas != nullptr && cublas->file;
  const LibraryFile& file = *library.file;
  const bool cudnn = library.soname.starts_with("libcudnn");
  if (const VersionRule* rule = broken_rule(file, build, several ? cublas->file->version : std::nullopt)) {
    std::string wish = rule->refused ? "refuses that release" : formatted("needs {} or later", rule->least.str());
    if (rule->beside_cublas) wish += " to use several GPUs with this cuBLAS";
    return Fault{&library, FaultKind::too_old, rule->lost,
                 formatted("{} is version {}; {} {}", file.path, file.version->str(), build.title, wish)};
  }
  // A native program may link a library of any CUDA on purpose, and a part of cuDNN follows its front.
  if (is_for_other_cuda(file, build) && !build.native && !library.soname.starts_with("libcudnn_")) {
    const bool driver_lacks_it = driver.cuda_version && driver.cuda_version->part(0) < file.cuda->part(0);
    return Fault{&library, FaultKind::other_cuda, cudnn && driver_lacks_it ? Need::feature : Need::optional,
                 formatted("{} was built for CUDA {}, and {} for CUDA {}", file.path, file.cuda->part(0), build.title,
                           build.cuda->part(0))};
  }
  if (library.stray) {
    return Fault{
        &library, FaultKind::stray, lost_to_stray(file, build),
        formatted("{} is of another release than the {} that loads", file.path, nvidia_library(library.soname)->head)};
  }
  return std::nullopt;
}

bool is_first_choice(const Library& library) {
  return library.elsewhere.empty() ||
         (library.file && library.elsewhere.front().file.identity == library.file->identity);
}

}  // namespace

const CudaDriver& driver_of(const FrameworkReport& framework, const Machine& host) {
  return framework.own_driver ? *framework.own_driver : host.cuda;
}

const Library* requester_of(const Library& library, const FrameworkReport& framework) {
  for (const Library& other : framework.libraries) {
    if (&other != &library && other.file && other.file->path == library.needed_by &&
        nvidia_library(other.soname) != nullptr)
      return &other;
  }
  return nullptr;
}

std::vector<Fault> library_faults(const FrameworkReport& framework, const Machine& host) {
  std::vector<Fault> faults;
  for (const Library& library : framework.libraries) {
    if (stem_of(library.soname) == "libcuda") continue;
    // Most programs never ask for an optional library, so its state is only listed. A cuDNN in pieces is a sign of
    // harm.
    if (library.need == Need::optional && !library.soname.starts_with("libcudnn_")) continue;
    auto fault = loading_fault(library);
    if (!fault) fault = release_fault(library, framework, driver_of(framework, host));
    if (!fault) continue;
    if (library.crashes_with_gpu && !driver_of(framework, host).devices.empty()) fault->lost = Need::start;
    // An intruder is at fault for what it brings along, and where the environment's own library does not satisfy it.
    const Library* requester = requester_of(library, framework);
    if (fault->kind == FaultKind::other_cuda && requester != nullptr && requester->file->cuda == library.file->cuda)
      continue;
    if (fault->kind == FaultKind::incompatible && requester != nullptr && is_first_choice(library) &&
        !is_first_choice(*requester)) {
      fault->library = requester;
    }
    faults.push_back(std::move(*fault));
  }
  return faults;
}

bool suits(const LibraryFile& file, const Build& build) {
  return broken_rule(file, build) == nullptr && !is_for_other_cuda(file, build);
}

std::vector<const Candidate*> cures_for(const Fault& fault, const Build& build) {
  std::vector<const Candidate*> cures;
  const auto& current = fault.library->file;
  for (const Candidate& candidate : fault.library->elsewhere) {
    // A stray member may be the right one, in the wrong company.
    const bool same = current && current->identity == candidate.file.identity && fault.kind != FaultKind::stray;
    if (!same && suits(candidate.file, build) && suits(candidate.head, build)) cures.push_back(&candidate);
  }
  return cures;
}

}  // namespace gpuprep
