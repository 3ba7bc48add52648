#include "engine/drivers.h"

#include "knowledge/nvidia.h"
#include "vendors/nvidia/cuda_installs.h"
#include "vendors/nvidia/system.h"

namespace gpuprep {
namespace {

Lookup driver_lookup(LoaderModel process) { return process.open(std::string(driver_soname)).lookups.front(); }

std::optional<Lookup> driver_lookup(const FrameworkReport& framework) {
  for (const Library& library : framework.libraries) {
    if (library.soname != driver_soname) continue;
    return Lookup{library.soname, "", library.state, library.file ? library.file->path : "", library.rule,
                  library.problem};
  }
  return std::nullopt;
}

bool is_damaged(const Lookup& lookup) {
  return lookup.state == LibraryState::corrupt || lookup.state == LibraryState::fatal;
}

bool is_stub(const CudaDriver& driver) { return driver.probe.state == ProbeState::failed && driver.probe.code == 34; }

/// Whether the failure may be the file's rather than the machine's. 803 and 804 are mismatches with the kernel module.
bool another_may_work(const CudaDriver& driver) {
  const Probe& probe = driver.probe;
  return probe.state == ProbeState::absent || !driver.damage.empty() || is_stub(driver) ||
         (probe.state == ProbeState::failed && (probe.code == 803 || probe.code == 804));
}

Environment searching_first(Environment environment, const std::string& directory) {
  const std::string rest = environment.text("LD_LIBRARY_PATH");
  environment.set("LD_LIBRARY_PATH", rest.empty() ? directory : directory + ":" + rest);
  return environment;
}

}  // namespace

Drivers::Drivers(const Context& context, FileStore& store, bool asked, bool distances)
    : context_(&context), store_(&store), distances_(distances) {
  if (!asked) return;
  const Environment& environment = context.environment;
  probe_.emplace(context.helper, environment, distances);
  usual_ = driver_lookup({store, {"", environment.text("LD_LIBRARY_PATH"), environment.text("LD_PRELOAD")}});
  if (is_damaged(usual_)) probe_->forgo_cuda();
}

const Machine& Drivers::host() {
  if (!host_) {
    host_ = probe_ ? probe_->finish() : Machine();
    if (!probe_) host_->name = host_name(context_->environment);
  }
  return *host_;
}

CudaDriver Drivers::answer(const Lookup& lookup) {
  const StoredFile* file = lookup.path.empty() ? nullptr : &store_->file(lookup.path);
  CudaDriver driver;
  if (is_damaged(lookup)) {
    driver.probe = {lookup.state == LibraryState::fatal ? ProbeState::crashed : ProbeState::absent, 0, lookup.path,
                    lookup.problem};
    driver.damage = lookup.problem;
  } else if (probe_ && file == (usual_.path.empty() ? nullptr : &store_->file(usual_.path))) {
    driver = host().cuda;
  } else if (file == nullptr) {
    driver.probe = {ProbeState::absent, 0, "", formatted("the program's search finds no {}", driver_soname)};
  } else {
    if (!answers_.contains(file)) answers_[file] = probe_cuda(context_->helper, context_->environment, lookup.path);
    driver = answers_[file];
  }
  driver.rule = lookup.rule;
  return driver;
}

void Drivers::find_spare(Machine& host, const Lookup& failing, const LoaderModel& process) {
  for (const std::string& path : std::exchange(sought_spare_, true) ? Strings() : find_drivers(process, *store_)) {
    if (!failing.path.empty() && &store_->file(path) == &store_->file(failing.path)) continue;
    spare_host_ =
        MachineProbe(context_->helper, searching_first(context_->environment, paths::parent(path)), distances_)
            .finish();
    // 100 is a working driver's answer to a mask that hides every card.
    if (spare_host_.cuda.devices.empty() && (spare_host_.cuda.probe.code != 100 || spare_host_.gpus.empty())) continue;
    answers_[&store_->file(path)] = spare_host_.cuda;
    spare_ = path;
    break;
  }
  host.working_driver = spare_;
  if (spare_.empty() || host.nvml.state == ProbeState::ready) return;
  for (const char* name : {"libnvidia-ml.so.1", "libnvidia-ptxjitcompiler.so.1", "libnvidia-nvvm.so.4"}) {
    const std::string path = paths::parent(spare_) + "/" + name;
    if (store_->file(path).fits()) host.working_driver_libraries.push_back(path);
  }
}

void Drivers::settle(Report& report, const LoaderModel& process, bool repaired) {
  report.host = repaired ? spare_host_ : host();
  if (!probe_) return;
  const auto same = [&](const Lookup& one, const Lookup& other) {
    return &store_->file(one.path) == &store_->file(other.path);
  };
  // Where every framework loads one file, that file is the host's driver as far as this program goes.
  const Lookup bare = driver_lookup(process);
  std::optional<Lookup> common;
  for (const FrameworkReport& framework : report.frameworks) {
    if (const auto own = driver_lookup(framework)) common = !common || same(*common, *own) ? *own : bare;
  }
  const Lookup shared = common.value_or(bare);
  set_cuda(report.host, answer(shared));
  if (another_may_work(report.host.cuda)) find_spare(report.host, shared, process);
  for (FrameworkReport& framework : report.frameworks) {
    const auto own = driver_lookup(framework);
    if (!own || same(*own, shared)) continue;
    framework.own_driver = answer(*own);
    if (another_may_work(*framework.own_driver)) find_spare(report.host, *own, process);
  }
}

void Drivers::note_stubs(Report& report) {
  for (FrameworkReport& framework : report.frameworks) {
    const auto own = driver_lookup(framework);
    // The system's directories are the other machine's own affair.
    if (!own || own->state != LibraryState::found || own->rule == "ld.so.cache" || own->rule == "default folder")
      continue;
    if (CudaDriver driver = answer(*own); is_stub(driver)) framework.own_driver = std::move(driver);
  }
}

Context Drivers::repaired_context() const {
  Context context = *context_;
  if (!spare_.empty()) context.environment = searching_first(context.environment, paths::parent(spare_));
  return context;
}

}  // namespace gpuprep
