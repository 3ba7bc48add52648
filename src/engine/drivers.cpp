#include "engine/drivers.h"

#include "knowledge/knowledge.h"
#include "vendors/nvidia/cuda_installs.h"
#include "vendors/nvidia/probe.h"
#include "vendors/nvidia/rules.h"

namespace gpuprep {
namespace {

Lookup driver_lookup(LoaderModel process) { return process.open(std::string(driver_soname)).lookups.front(); }

std::optional<Lookup> driver_lookup(const Observed& framework) {
  for (const Library& library : framework.libraries) {
    if (library.soname.str() != driver_soname) continue;
    return Lookup{library.soname.str(), "", library.state, library.file ? library.file->path : "", library.found_by,
                  library.problem};
  }
  return std::nullopt;
}

bool is_damaged(const Lookup& lookup) {
  return lookup.state == LibraryState::corrupt || lookup.state == LibraryState::fatal;
}

bool is_stub(const GpuRuntime& driver) { return failed_with(driver.probe, cuda_error::stub); }

/// Whether the failure may be the file's rather than the machine's.
bool another_may_work(const GpuRuntime& driver) {
  const Probe& probe = driver.probe;
  return probe.state == ProbeState::absent || !driver.damage.empty() || is_stub(driver) ||
         failed_with(probe, cuda_error::mismatch) || failed_with(probe, cuda_error::compat_unsupported);
}

bool lacks_plain_name(const Observed& framework) {
  return std::any_of(framework.libraries.begin(), framework.libraries.end(), [](const Library& library) {
    return is_driver(library.soname) && library.soname.suffix().empty() && library.state != LibraryState::found;
  });
}

Environment searching_first(Environment environment, const std::string& directory) {
  const std::string rest = environment.text("LD_LIBRARY_PATH");
  environment.set("LD_LIBRARY_PATH", rest.empty() ? directory : directory + ":" + rest);
  return environment;
}

}  // namespace

Drivers::Drivers(const Context& context, ObjectCache& cache, bool asked, bool distances)
    : context_(&context), cache_(&cache), distances_(distances) {
  if (!asked) return;
  const Environment& environment = context.environment;
  probe_.emplace(context, distances);
  usual_ = driver_lookup({cache, {"", environment.text("LD_LIBRARY_PATH"), environment.text("LD_PRELOAD")}});
  if (is_damaged(usual_)) probe_->forgo_cuda();
}

const Machine& Drivers::host() {
  if (!host_) {
    host_ = probe_ ? probe_->finish() : Machine();
    host_->name = host_name(context_->environment);
    host_->platform = context_->platform;
  }
  return *host_;
}

GpuRuntime Drivers::answer(const Lookup& lookup) {
  const ObjectFile* file = lookup.path.empty() ? nullptr : &cache_->file(lookup.path);
  GpuRuntime driver;
  if (is_damaged(lookup)) {
    driver.probe = {lookup.state == LibraryState::fatal ? ProbeState::crashed : ProbeState::absent, 0, lookup.path,
                    lookup.problem};
    driver.damage = lookup.problem;
  } else if (probe_ && file == (usual_.path.empty() ? nullptr : &cache_->file(usual_.path))) {
    driver = host().cuda;
  } else if (file == nullptr) {
    driver.probe = {ProbeState::absent, 0, "", formatted("the program's search finds no {}", driver_soname)};
  } else {
    if (!answers_.contains(file)) answers_[file] = probe_cuda(*context_, lookup.path);
    driver = answers_[file];
  }
  driver.found_by = lookup.found_by;
  return driver;
}

void Drivers::find_working_driver(Report& report, const Lookup& failing, const LoaderModel& process) {
  const NvidiaData& nvidia = report.knowledge->nvidia;
  for (const std::string& path : std::exchange(searched_, true) ? Strings() : find_drivers(process, nvidia, *cache_)) {
    if (!failing.path.empty() && &cache_->file(path) == &cache_->file(failing.path)) continue;
    working_host_ =
        MachineProbe(context_->with(searching_first(context_->environment, paths::parent(path))), distances_).finish();
    const bool all_hidden = failed_with(working_host_.cuda.probe, cuda_error::no_device) && !working_host_.gpus.empty();
    if (working_host_.cuda.devices.empty() && !all_hidden) continue;
    answers_[&cache_->file(path)] = working_host_.cuda;
    working_ = path;
    break;
  }
  report.host.working_driver = working_;
  if (working_.empty() || report.host.nvml.state == ProbeState::ready) return;
  for (const std::string& name : nvidia.driver_libraries) {
    const std::string path = paths::parent(working_) + "/" + name;
    if (cache_->file(path).fits()) add_once(report.host.working_driver_libraries, path);
  }
}

void Drivers::settle(Report& report, const LoaderModel& process, bool repaired) {
  report.host = repaired ? working_host_ : host();
  if (!probe_) return;
  const auto same = [&](const Lookup& one, const Lookup& other) {
    return &cache_->file(one.path) == &cache_->file(other.path);
  };
  // Where every framework loads one file, that file is the host's driver as far as this program goes.
  const Lookup bare = driver_lookup(process);
  std::optional<Lookup> common;
  for (const Observed& framework : report.frameworks) {
    if (const auto own = driver_lookup(framework)) common = !common || same(*common, *own) ? *own : bare;
  }
  const Lookup shared = common.value_or(bare);
  set_cuda(report.host, answer(shared));
  if (another_may_work(report.host.cuda)) find_working_driver(report, shared, process);
  report.host.cuda.plain_name_missing =
      std::any_of(report.frameworks.begin(), report.frameworks.end(), lacks_plain_name);
  for (Observed& framework : report.frameworks) {
    const auto own = driver_lookup(framework);
    if (!own || same(*own, shared)) continue;
    framework.own_driver = answer(*own);
    if (another_may_work(*framework.own_driver)) find_working_driver(report, *own, process);
  }
}

void Drivers::note_stubs(Report& report) {
  for (Observed& framework : report.frameworks) {
    const auto own = driver_lookup(framework);
    // The other machine has system directories of its own.
    if (!own || own->state != LibraryState::found || own->found_by.is_system()) continue;
    if (GpuRuntime driver = answer(*own); is_stub(driver)) framework.own_driver = std::move(driver);
  }
}

Context Drivers::repaired_context() const {
  return working_.empty() ? *context_ : context_->with(searching_first(context_->environment, paths::parent(working_)));
}

}  // namespace gpuprep
