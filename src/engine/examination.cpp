#include "engine/examination.h"

#include "diagnosis/diagnose.h"
#include "diagnosis/rules.h"
#include "knowledge/nvidia.h"
#include "loader/live.h"
#include "vendors/nvidia/mask.h"

namespace gpuprep {
namespace {

/// Stands for the link directory while its content, and so its name, is still open. Nothing can exist there.
constexpr const char* planned_path = "/proc/self/links";

/// These say which GPUs a job was given, so a saved host brings its own.
constexpr std::array<const char*, 5> grant_variables{mask_variable, "CUDA_DEVICE_ORDER", "SLURM_JOB_ID",
                                                     "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES"};
constexpr std::array<const char*, 8> program_variables{"LD_LIBRARY_PATH",
                                                       "LD_PRELOAD",
                                                       "CUDA_HOME",
                                                       "XLA_FLAGS",
                                                       "JAX_PLATFORMS",
                                                       "TF_FORCE_GPU_ALLOW_GROWTH",
                                                       "TF_MIN_GPU_MULTIPROCESSOR_COUNT",
                                                       "XLA_PYTHON_CLIENT_PREALLOCATE"};

/// TensorFlow tries the runtime during its import, and never again.
void keep_failed_runtime(FrameworkReport& framework, const LiveProcess& live) {
  if (framework.build.name != "tensorflow" || !has(live.imported, "tensorflow")) return;
  for (Library& library : framework.libraries) {
    if (stem_of(library.soname) == "libcudart") library.resident = true;
  }
}

bool loads_other_files(const Loading& one, const Loading& other, FileStore& store) {
  return std::any_of(one.paths().begin(), one.paths().end(), [&](const auto& entry) {
    const auto twin = other.paths().find(entry.first);
    return twin != other.paths().end() && &store.file(twin->second) != &store.file(entry.second);
  });
}

}  // namespace

Examination::Examination(const DoctorRequest& question, const Context& context, const Program& subject,
                         FileStore& store, Drivers& drivers)
    : request_(&question),
      context_(&context),
      program_(&subject),
      store_(&store),
      drivers_(&drivers),
      identifier_(store, subject.python ? &*subject.python : nullptr,
                  [&context](const std::string& path, const std::string& function) {
                    return probe_number(context.helper, context.environment, path, function);
                  }),
      toolchains_(store) {}

Report Examination::blank_report() const {
  Report report;
  report.scope = request_->scope;
  report.backend = request_->backend;
  report.python = program_->python;
  report.python_problem = program_->python_problem;
  const Environment& here = context_->environment;
  const Environment& grant = request_->saved ? request_->saved->variables : here;
  for (const char* name : grant_variables) report.variables.set(name, grant.get(name));
  for (const char* name : program_variables) report.variables.set(name, here.get(name));
  return report;
}

const std::vector<CudaInstall>& Examination::installs() {
  if (!installs_)
    installs_ = find_cuda_installs(program_->python ? &*program_->python : nullptr, context_->environment, *store_);
  return *installs_;
}

Strings Examination::load_order(const Repair& repair, bool everything) const {
  Strings order;
  Strings begun;
  const std::function<void(const std::string&)> visit = [&](const std::string& path) {
    if (has(begun, path) || !store_->file(path).fits()) return;
    begun.push_back(path);
    for (const std::string& name : store_->file(path).elf->needed) {
      const auto link = repair.links.find(name);
      const auto usual = usual_paths_.find(name);
      // Loading early would settle on the system's C++ runtime, where the framework has a newer one of its own.
      const bool matters =
          nvidia_library(name) != nullptr || has(Strings{"libstdc++", "libgcc_s", "libz"}, stem_of(name));
      if (link != repair.links.end()) {
        visit(link->second.target);
      } else if (matters && usual != usual_paths_.end()) {
        visit(usual->second);
      }
    }
    order.push_back(path);
  };
  for (const auto& [name, link] : repair.links) {
    if (everything ? !contains(name, "/") : repair.by_full_path.contains(name)) visit(link.target);
  }
  return order;
}

Loading Examination::start_process(const Repair& repair, bool running, LinkDirectory& directory) {
  ProcessStart start = running ? live_process(*store_) : program_->start;
  directory.path = planned_path;
  for (const auto& [name, link] : repair.links) directory.links.push_back(link);
  if (!running && !program_->wrapped && !directory.links.empty()) {
    start.planned_directory = directory.path;
    start.planned_links = directory.links;
    start.library_path = directory.path + (start.library_path.empty() ? "" : ":" + start.library_path);
  }
  Loading loading(*store_, start);
  for (const std::string& path : start.executable.empty() ? Strings() : load_order(repair, running)) {
    // One that does not load is left out. If the framework needs it, its own attempt shows the fault.
    const Loaded loaded = loading.attempt(path);
    if (loaded.ok() && !loaded.lookups.front().resident) directory.preload.push_back(path);
  }
  if (!directory.preload.empty()) directory.preload_program = store_->real_path(start.executable);
  return loading;
}

FrameworkReport Examination::replay(const Build& build, Loading& loading, const Machine& host) {
  const Installation installation{program_->python ? &*program_->python : nullptr, context_->environment, *store_};
  if (build.kind == BuildKind::cuda || build.kind == BuildKind::cpu)
    framework_of(build).replay(build, installation, loading);
  if (host.system.wsl && request_->scope == Scope::here && loading.has_loaded("libcudnn.so")) {
    loading.open("libcuda.so", "libcudnn.so", Need::optional);
  }
  FrameworkReport framework;
  framework.build = build;
  framework.libraries = loading.libraries();
  identifier_.describe(framework.libraries);
  return framework;
}

void Examination::add_candidates(FrameworkReport& framework, const LoaderModel& model, const Machine& host) {
  std::set<const Library*> suspects;
  for (const Fault& fault : library_faults(framework, host)) {
    suspects.insert({fault.library, requester_of(*fault.library, framework)});
  }
  for (Library& library : framework.libraries) {
    if (suspects.contains(&library)) find_candidates(library, installs(), model, *store_, identifier_);
  }
}

void Examination::add_toolchain(FrameworkReport& framework, const LinkDirectory& directory, const Machine& host) {
  const Build& build = framework.build;
  if (build.kind != BuildKind::cuda || !build.xla_roots) return;
  const Environment& environment = context_->environment;
  Toolchain toolchain =
      toolchains_.find(build, changed(environment, directory_changes(directory, environment)), directory);
  if (!toolchain.libdevice || !toolchain.ptxas || !why_unfit(*toolchain.ptxas, build, host).empty()) {
    toolchains_.add_candidates(toolchain, installs(), environment);
  }
  framework.toolchain = std::move(toolchain);
}

void Examination::add_clashes(Report& report, const std::vector<Loading>& loadings) {
  for (size_t second = 0; second < loadings.size(); ++second) {
    FrameworkReport& framework = report.frameworks[second];
    for (size_t first = 0; first < loadings.size(); ++first) {
      if (first == second || framework.build.kind != BuildKind::cuda ||
          !loads_other_files(loadings[first], loadings[second], *store_) ||
          !library_faults(framework, report.host).empty()) {
        continue;
      }
      Loading both = loadings[first];
      both.forget();
      const FrameworkReport after = replay(framework.build, both, report.host);
      for (const Fault& fault : library_faults(after, report.host)) {
        if (fault.lost == Need::optional) continue;
        framework.clashes.push_back({report.frameworks[first].build.name, fault.detail});
        break;
      }
    }
  }
}

Prediction Examination::evaluate(const Repair& repair, bool running) {
  Prediction outcome{blank_report(), {}};
  Report& report = outcome.report;
  report.host = request_->saved ? request_->saved->host : drivers_->host();
  const Loading process = start_process(repair, running, outcome.directory);
  std::vector<Loading> loadings(program_->builds.size(), process);
  for (size_t i = 0; i < loadings.size(); ++i) {
    FrameworkReport& framework = report.frameworks.emplace_back(replay(program_->builds[i], loadings[i], report.host));
    if (running) keep_failed_runtime(framework, *request_->target.live);
    if (repair.links.empty()) usual_paths_.insert(loadings[i].paths().begin(), loadings[i].paths().end());
  }
  if (report.scope == Scope::here) {
    drivers_->settle(report, process.model(), repair.links.contains(std::string(driver_soname)));
  } else {
    drivers_->note_stubs(report);
  }
  for (size_t i = 0; i < loadings.size(); ++i) {
    add_candidates(report.frameworks[i], loadings[i].model(), report.host);
    add_toolchain(report.frameworks[i], outcome.directory, report.host);
  }
  add_clashes(report, loadings);
  diagnose(report);
  outcome.directory.path.clear();
  return outcome;
}

}  // namespace gpuprep
