// The causes that lie beside the libraries: compilers, NumPy, the mask, clashing symbols and shared memory.
#include "base/units.h"
#include "rules/install_advice.h"
#include "rules/rules.h"
#include "vendors/nvidia/mask.h"

namespace gpuprep {
namespace {

std::string compiler_title(CompilerKind kind) {
  return std::array{"C compiler", "nvcc", "ptxas"}.at(static_cast<size_t>(kind));
}

std::string why_compiler_unfit(const Compiler& compiler, const Component& component, const Report& report) {
  const auto& release = compiler.tool->version;
  if (!release) return "";
  const auto& driver = report.host.cuda.version;
  if (compiler.kind == CompilerKind::nvcc && component.parent && component.parent->cuda &&
      component.parent->cuda->part(0) != release->part(0))
    return formatted("{} was built for CUDA {}", component.parent->data->title, component.parent->cuda->str());
  if (compiler.kind == CompilerKind::ptxas && release < component.quirks.ptxas.least)
    return formatted("{} needs {} or later", component.title, component.quirks.ptxas.least->str());
  if (driver && driver->part(0) < release->part(0))
    return formatted("the driver cannot load code from CUDA {}", release->part(0));
  return why_unfit_for_cards(*release, false, false, report);
}

std::optional<Finding> compiler_finding(const Compiler& compiler, const Component& component, const Report& report) {
  const std::string title = compiler_title(compiler.kind);
  const std::string naming = compiler.variable.empty() ? "put it on PATH" : "name it in " + compiler.variable;
  Finding finding{FindingId::compiler_missing, compiler.need == Need::optional ? Severity::info : Severity::error, ""};
  if (!compiler.tool) {
    finding.message = formatted("{} compiles while it runs, and finds no {}", component.title, title);
    finding.notes = {"it looks for " + listing(compiler.looked_for, 8, "or")};
    finding.remedies = {manual(compiler.kind == CompilerKind::c
                                   ? "install gcc or load its module, or " + naming
                                   : "install the CUDA toolkit's compiler or load its module, and " + naming)};
  } else if (!compiler.lacking_header.empty()) {
    finding.message = formatted("{} compiles while it runs, and finds no Python.h", component.title);
    finding.notes = {"it is not in " + compiler.lacking_header};
    finding.remedies = {manual("install this Python's headers, which are in a package such as python3-dev")};
  } else if (const std::string why = why_compiler_unfit(compiler, component, report); !why.empty()) {
    const Tool& tool = *compiler.tool;
    finding.id = FindingId::compiler_mismatch;
    finding.message = formatted("{} will compile with an unsuitable {}", component.title, title);
    finding.notes = {
        formatted("{} ({}) wins by {}, and {}", tool.path, tool.version->str(), tool.found_by.describe(), why)};
    finding.remedies = {manual(formatted("install the {} of another CUDA release, and {}", title, naming))};
  } else {
    return std::nullopt;
  }
  return finding;
}

/// The mask with `nvidia-smi`'s numbers; empty if it names what has none.
std::string mask_by_number(const Machine& host) {
  Strings numbers;
  for (const RuntimeDevice& device : host.cuda.devices) {
    const Gpu* gpu = host.gpu_of(device);
    if (gpu == nullptr || gpu->uuid != device.uuid) return "";
    numbers.push_back(std::to_string(static_cast<int>(gpu->index)));
  }
  return join(numbers, ",");
}

}  // namespace

Findings compiler_findings(const Observed& package, const Report& report) {
  Findings findings;
  for (const Compiler& compiler : package.compilers) {
    if (auto finding = compiler_finding(compiler, package, report)) findings.push_back(std::move(*finding));
  }
  return findings;
}

Findings numpy_findings(const Observed& framework, const Report& report) {
  const Component& component = framework;
  const auto numpy = report.python && !component.is_native() ? report.python->numpy() : std::nullopt;
  const auto module = std::find_if(framework.binaries.begin(), framework.binaries.end(),
                                   [](const Binary* binary) { return binary->for_numpy_1; });
  const auto lost = module != framework.binaries.end() ? Need::start : component.quirks.lost_to_numpy_2;
  if (!lost || numpy < Version{2}) return {};
  Finding finding{FindingId::numpy_mismatch, lost == Need::start ? Severity::error : Severity::warning,
                  formatted("{} was built for NumPy 1, and NumPy {} is installed", component.title, numpy->str())};
  finding.notes = {module != framework.binaries.end() ? (*module)->path + " cannot be imported"
                   : lost == Need::start              ? "its import fails"
                                                      : "it computes, but cannot take or give NumPy's arrays"};
  finding.remedies = {manual(formatted("install a release of {} that was built for NumPy 2", component.title))};
  add_alternatives(finding.remedies, install_numpy_1(*report.python));
  return {finding};
}

Findings mask_findings(const Component& component, const Report& report) {
  const std::string mask = report.variables.text(mask_variable);
  const std::vector<RuntimeDevice>& devices = report.host.cuda.devices;
  if (component.quirks.uuids == UuidSupport::any || devices.empty() || mask.empty() ||
      read_mask(mask, report.host.gpus).numeric)
    return {};
  const Strings entries = words(mask, ",");
  const auto is_whole = [&](const RuntimeDevice& device) { return has(entries, device.uuid.text); };
  const bool reads_whole = component.quirks.uuids == UuidSupport::whole;
  if (reads_whole && std::all_of(devices.begin(), devices.end(), is_whole)) return {};
  Finding finding{FindingId::mask_uuid_unsupported, Severity::error,
                  formatted("{} cannot read the UUIDs in {}", component.title, mask_variable)};
  finding.notes = {formatted("{}={} is valid, but it takes only numbers{}", mask_variable, mask,
                             reads_whole ? " and whole UUIDs" : "")};
  Strings uuids;
  for (const RuntimeDevice& device : devices) uuids.push_back(device.uuid.text);
  if (reads_whole) {
    finding.remedies = {set_variable("name the same GPUs in full", mask_variable, join(uuids, ","))};
  } else if (const std::string numbers = mask_by_number(report.host); !numbers.empty()) {
    finding.remedies = {set_variable("name the same GPUs by number", mask_variable, numbers),
                        set_variable("have CUDA number them as nvidia-smi does", "CUDA_DEVICE_ORDER", "PCI_BUS_ID")};
  } else {
    finding.remedies = {manual(formatted("a MIG instance has no number, so install a newer {}", component.title))};
  }
  return {finding};
}

Findings symbol_clash_findings(const Observed& package) {
  Findings findings;
  const Component& component = package;
  const std::string module = component.loads.modules.empty() ? component.name : component.loads.modules.front();
  for (const SymbolClash& clash : package.symbol_clashes) {
    findings.push_back(
        {FindingId::symbol_clash,
         Severity::warning,
         formatted("{} crashes a process that has imported {} first", component.title, clash.framework->title),
         {formatted("{} and {} each hold a copy of {}, and the first is visible to all that loads later", clash.exposed,
                    clash.own, clash.title)},
         {manual(formatted("import them in the order that works: `import {}, {}`", module, clash.framework->module))}});
  }
  return findings;
}

Findings shared_memory_findings(const Report& report) {
  // Docker and Kubernetes give 64 MiB. One batch of images in a data loader's queue is more than that.
  constexpr uint64_t least_bytes = 256 * mebibyte;
  const auto& size = report.host.system.shared_memory_bytes;
  Strings users;
  for (const Observed* one : report.all()) {
    if (one->quirks.uses_shared_memory && one->verdict == Verdict::gpu) users.push_back(one->title);
  }
  if (!size || *size >= least_bytes || users.empty()) return {};
  const std::string container = report.host.system.container.value_or("");
  const char* cure = container == "kubernetes" ? "mount an `emptyDir` with `medium: Memory` on /dev/shm"
                     : container.empty()       ? "have an administrator enlarge it: `mount -o remount,size=8G /dev/shm`"
                                               : "start the container with `--shm-size=8g` or `--ipc=host`";
  return {{FindingId::shared_memory_small,
           Severity::warning,
           formatted("/dev/shm holds only {}", format_bytes(*size)),
           {formatted("data loaders and NCCL pass data through it in {}, and die of a bus error when it is full",
                      listing(users))},
           {manual(cure)}}};
}

}  // namespace gpuprep
