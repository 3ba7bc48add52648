#include "rules/faults.h"

#include "knowledge/knowledge.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

/// `cublas` is the version that serves several GPUs, if one does.
const VersionRule* broken_rule(const LibraryFile& file, const Component& component,
                               const std::optional<Version>& cublas = {}) {
  const VersionRule* worst = nullptr;
  for (const VersionRule& rule : component.loads.version_rules) {
    if (file.soname.stem() != rule.stem || !file.version || cublas < rule.beside_cublas) continue;
    const bool refused = rule.refused && file.version->starts_with(*rule.refused);
    if ((refused || *file.version < rule.least) && (worst == nullptr || rule.lost > worst->lost)) worst = &rule;
  }
  return worst;
}

bool is_for_other_cuda(const LibraryFile& file, const Component& component, const NvidiaData& nvidia) {
  const NvidiaLibrary* row = nvidia.library(file.soname);
  return file.cuda && component.code.cuda && file.cuda->part(0) != component.code.cuda->part(0) &&
         (row == nullptr || !row->any_cuda);
}

const CudnnPart* cudnn_part(const Soname& soname, const NvidiaData& nvidia) {
  const auto& parts = nvidia.cudnn_parts;
  const auto found =
      std::find_if(parts.begin(), parts.end(), [&](const CudnnPart& part) { return part.stem == soname.stem(); });
  return found == parts.end() ? nullptr : &*found;
}

std::optional<Fault> loading_fault(const Library& library, const Knowledge& knowledge) {
  const auto fault = [&](FaultKind kind, std::string detail) {
    return Fault{&library, kind, library.need, std::move(detail)};
  };
  if (library.state == LibraryState::missing) return fault(FaultKind::absent, library.problem);
  if (library.state == LibraryState::unreadable) return fault(FaultKind::unreadable, library.problem);
  const LibraryFile& file = *library.file;
  if (library.state == LibraryState::refused)
    return fault(FaultKind::refused, formatted("{}: {}", file.path, library.problem));
  if (library.state == LibraryState::corrupt || library.state == LibraryState::fatal) {
    return fault(FaultKind::corrupt, formatted("{} cannot be loaded: {}", file.path, library.problem));
  }
  if (knowledge.is_gpu_library(library.soname) && !file.soname.empty() && !library.soname.extends(file.soname) &&
      !library.soname.suffix().empty()) {
    // If it loads all the same, the GPU is listed and the first call goes wrong.
    const Need lost = library.state == LibraryState::found ? std::min(library.need, Need::feature) : library.need;
    return Fault{&library, FaultKind::mislinked, lost, formatted("{} is really {}", file.path, file.soname.str())};
  }
  if (library.state == LibraryState::incompatible && file.path == library.needed_by)
    return fault(FaultKind::incompatible, formatted("{} cannot be loaded: {}", file.path, library.problem));
  if (library.state == LibraryState::incompatible) {
    return fault(FaultKind::incompatible,
                 formatted("{} cannot use {}: {}", paths::name(library.needed_by), file.path, library.problem));
  }
  return std::nullopt;
}

/// cuDNN's front library only passes calls on, so the part that it opens first decides the version. Any other mixture
/// is only a risk: a real H200 ran convolutions on several mixtures of 9.14 and 9.19.
Need lost_to_mixture(const LibraryFile& file, const Component& component, const NvidiaData& nvidia) {
  const CudnnPart* part = cudnn_part(file.soname, nvidia);
  if (part == nullptr || part->version_symbol.empty()) return Need::optional;
  const VersionRule* rule = broken_rule({file.path, Soname("libcudnn.so"), file.version}, component);
  return rule != nullptr ? rule->lost : Need::optional;
}

std::optional<Fault> release_fault(const Library& library, const Observed& framework, const GpuRuntime& driver,
                                   const NvidiaData& nvidia) {
  const Component& component = framework;
  const Library* cublas = framework.library("libcublas");
  const bool several = driver.devices.size() > 1 && cublas != nullptr && cublas->file;
  const LibraryFile& file = *library.file;
  if (const VersionRule* rule = broken_rule(file, component, several ? cublas->file->version : std::nullopt)) {
    std::string demand = rule->refused ? "refuses that release" : formatted("needs {} or later", rule->least.str());
    if (rule->beside_cublas) demand += " to use several GPUs with this cuBLAS";
    return Fault{&library, FaultKind::too_old, rule->lost,
                 formatted("{} is version {}; {} {}", file.path, file.version->str(), component.title, demand)};
  }
  // A native program may link a library of any CUDA on purpose, and a part of cuDNN follows its front.
  if (is_for_other_cuda(file, component, nvidia) && !component.is_native() &&
      cudnn_part(library.soname, nvidia) == nullptr) {
    const bool driver_lacks_it = driver.version && driver.version->part(0) < file.cuda->part(0);
    return Fault{&library, FaultKind::other_cuda,
                 library.soname.stem() == "libcudnn" && driver_lacks_it ? Need::feature : Need::optional,
                 formatted("{} was built for CUDA {}, and {} for CUDA {}", file.path, file.cuda->part(0),
                           component.title, component.code.cuda->part(0))};
  }
  if (library.mixed_release) {
    return Fault{
        &library, FaultKind::mixed_release, lost_to_mixture(file, component, nvidia),
        formatted("{} is of another release than the {} that loads", file.path, nvidia.library(library.soname)->head)};
  }
  return std::nullopt;
}

bool is_first_choice(const Library& library) {
  return library.candidates.empty() ||
         (library.file && library.candidates.front().file.identity == library.file->identity);
}

std::optional<Fault> install_fault(const Library& library, const Component& component, const Report& report) {
  const Python& python = *report.python;
  const std::string own = (python.installer == Installer::conda ? python.prefix : paths::parent(component.path)) + "/";
  if (is_first_choice(library) || library.file->path.starts_with(own) ||
      !library.candidates.front().file.path.starts_with(own))
    return std::nullopt;
  return Fault{&library, FaultKind::other_install, library.need,
               formatted("{} is not the environment's own, and a trial with it failed", library.file->path)};
}

void add_cures(Fault& fault, const Component& component, const NvidiaData& nvidia) {
  const auto suits = [&](const LibraryFile& file) {
    return broken_rule(file, component) == nullptr && !is_for_other_cuda(file, component, nvidia);
  };
  const auto& current = fault.library->file;
  for (const Candidate& candidate : fault.library->candidates) {
    // In a mixture this file may be the right one, and the rest of its family the wrong ones.
    const bool same = current && current->identity == candidate.file.identity && fault.kind != FaultKind::mixed_release;
    if (!same && suits(candidate.file) && suits(candidate.head)) fault.cures.push_back(&candidate);
  }
}

/// Returns whether the fault still counts.
bool weigh_doubt(Fault& fault, const Report& report) {
  if (fault.library->doubt == Doubt::none) return true;
  std::vector<const Candidate*> own = fault.cures;
  std::erase_if(own, [&](const Candidate* candidate) { return !report.python->holds(candidate->file.path); });
  fault.doubtful = !own.empty();
  if (fault.doubtful) fault.cures = std::move(own);
  return fault.doubtful || fault.library->doubt == Doubt::if_installed;
}

}  // namespace

const GpuRuntime& driver_of(const Observed& framework, const Machine& host) {
  if (framework.own_driver) return *framework.own_driver;
  return host.runtime_of(framework.vendor().value_or(usual_vendor(host)));
}

const Library* requester_of(const Library& library, const Observed& framework, const Report& report) {
  for (const Library& other : framework.libraries) {
    const bool needs_it = &other != &library && other.file && other.file->path == library.needed_by;
    if (needs_it && report.knowledge->is_gpu_library(other.soname)) return &other;
  }
  return nullptr;
}

std::vector<Fault> library_faults(const Observed& framework, const Report& report) {
  const NvidiaData& nvidia = report.knowledge->nvidia;
  const GpuRuntime& driver = driver_of(framework, report.host);
  std::vector<Fault> faults;
  for (const Library& library : framework.libraries) {
    // Most programs never ask for an optional library, so its state is only listed. But an incomplete cuDNN is damaged.
    if (is_driver(library.soname) || (library.need == Need::optional && cudnn_part(library.soname, nvidia) == nullptr))
      continue;
    auto fault = loading_fault(library, *report.knowledge);
    // Which releases will do is the parent's business, or unknown.
    const bool picks_releases = !framework.is_package() || (framework.described && !framework.parent);
    if (!fault && picks_releases) fault = release_fault(library, framework, driver, nvidia);
    const bool traced = !framework.loads.traced.empty();
    if (!fault && traced) fault = install_fault(library, framework, report);
    if (!fault) continue;
    if (library.crashes_with_gpu && !driver.devices.empty()) fault->lost = Need::start;
    // Blame the library from the other installation, not its dependencies.
    const Library* requester = requester_of(library, framework, report);
    if (fault->kind == FaultKind::other_cuda && requester != nullptr && requester->file->cuda == library.file->cuda)
      continue;
    if (fault->kind == FaultKind::incompatible && requester != nullptr && is_first_choice(library) &&
        !is_first_choice(*requester)) {
      fault->library = requester;
    }
    if (fault->kind != FaultKind::refused) add_cures(*fault, framework, nvidia);
    if ((!traced || !fault->cures.empty() || fault->kind == FaultKind::refused) && weigh_doubt(*fault, report))
      faults.push_back(std::move(*fault));
  }
  return faults;
}

}  // namespace gpuprep
