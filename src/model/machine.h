#pragma once

#include "base/text.h"
#include "base/version.h"
#include "model/found_by.h"

namespace gpuprep {

/// A GPU's number in `nvidia-smi` and `gpuprep list`.
enum class NvmlIndex : int {};
/// A device's number inside a CUDA program, after `CUDA_VISIBLE_DEVICES`.
enum class CudaOrdinal : int {};

/// The identity of a GPU ("GPU-…") or of a MIG instance ("MIG-…").
struct Uuid {
  std::string text;
  auto operator<=>(const Uuid&) const = default;  // NOLINT(modernize-use-nullptr)
  /// The hexadecimal part, which is all that CUDA reports.
  std::string_view digits() const { return std::string_view(text).substr(std::min<size_t>(4, text.size())); }
};

struct GpuProcess {
  int pid = 0;
  bool graphics = false;  ///< It draws, and does not compute.
  std::optional<uint64_t> memory_bytes;
  std::optional<int> gpu_instance;  ///< Under MIG.
  bool admits_others = false;       ///< The MPS server, or the asking process itself: exclusive mode is no bar then.
  bool operator==(const GpuProcess&) const = default;
};

struct MigInstance {
  Uuid uuid;
  std::string name;
  std::optional<int> gpu_instance;
  std::optional<uint64_t> memory_total_bytes;
  std::optional<uint64_t> memory_free_bytes;
  std::optional<uint64_t> memory_used_bytes;
  bool operator==(const MigInstance&) const = default;
};

enum class ComputeMode { shared, exclusive, prohibited };

/// NVML's common-ancestor level with another GPU: 0 on one board, up to 50 across sockets.
struct GpuDistance {
  NvmlIndex index{};
  int level = 0;
  bool operator==(const GpuDistance&) const = default;
};

/// A card as NVML describes it, or as CUDA does where NVML is absent.
struct Gpu {
  NvmlIndex index{};
  Uuid uuid;
  std::string name;
  std::string pci_bus_id;  ///< As in /sys: "0000:3b:00.0". Empty if unknown.
  std::optional<Version> capability;
  std::optional<uint64_t> memory_total_bytes;
  std::optional<uint64_t> memory_free_bytes;
  std::optional<uint64_t> memory_used_bytes;
  std::optional<int> utilization_percent;
  std::optional<ComputeMode> compute_mode;
  std::optional<bool> drives_display;
  std::optional<bool> mig_enabled;
  std::vector<MigInstance> mig_instances;
  std::optional<std::vector<GpuProcess>> processes;
  std::vector<GpuDistance> distances;  ///< Only on request.
  /// Whether exclusive mode is no bar to this process: it has the card itself, or an MPS server has.
  bool is_open_to_caller() const {
    return processes && std::any_of(processes->begin(), processes->end(), [](auto& one) { return one.admits_others; });
  }
  bool operator==(const Gpu&) const = default;
};

/// A device that CUDA shows under the environment that it was asked in.
struct CudaDevice {
  CudaOrdinal ordinal{};
  Uuid uuid;  ///< The instance's under MIG.
  std::string name;
  std::string pci_bus_id;
  std::optional<Version> capability;
  std::optional<int> multiprocessors;
  std::optional<uint64_t> memory_total_bytes;
  bool operator==(const CudaDevice&) const = default;
};

enum class ProbeState {
  absent,   ///< The library does not load.
  failed,   ///< It loads, and its initialisation returns `code`.
  ready,    ///< It answered every question.
  hung,     ///< No answer by the deadline.
  crashed,  ///< The helper died.
  unasked,  ///< The helper could not be started, or the driver is ignored.
};

/// How one of the driver's two libraries answered.
struct Probe {
  ProbeState state = ProbeState::unasked;
  int code = 0;
  std::string path;    ///< The file that loaded, with links resolved.
  std::string detail;  ///< The loader's error, or how the helper ended.
  bool operator==(const Probe&) const = default;
};

struct CudaDriver {
  Probe probe;
  std::optional<Version> cuda_version;  ///< The newest CUDA that it supports.
  std::vector<CudaDevice> devices;
  FoundBy found_by;                 ///< How the loader comes to this `libcuda.so.1`.
  std::string damage;               ///< What is wrong with the file itself.
  bool plain_name_missing = false;  ///< A library opens it as `libcuda.so`, and will not find that.
  bool operator==(const CudaDriver&) const = default;
};

struct PciGpu {
  std::string address;
  std::string driver;  ///< The kernel driver bound to it, if any.
  bool operator==(const PciGpu&) const = default;
};

/// What /proc, /sys and /dev say. They explain a failure; their absence is not one.
struct System {
  std::vector<PciGpu> nvidia_cards;
  bool amd_gpu = false;
  std::optional<std::string> module_version;
  bool uvm_module = false;
  bool uvm_node = false;
  bool device_nodes = false;  ///< /dev/nvidiactl, /dev/nvidia0 or WSL's /dev/dxg exists.
  Strings forbidden_nodes;    ///< Nodes that this user may not open.
  std::string node_group;     ///< The group that owns them.
  bool fenced = false;        ///< A device cgroup forbids every card, or a node that all need.
  bool nvswitch = false;
  bool wsl = false;
  std::optional<std::string> container;         ///< "docker", "podman", "apptainer", "kubernetes" or "container".
  std::optional<uint64_t> shared_memory_bytes;  ///< The size of /dev/shm, where it is mounted with one.
  bool operator==(const System&) const = default;
};

/// What the dynamic loader's choices depend on, apart from files.
struct Platform {
  std::string cpu;  ///< As `uname -m` names it.
  std::optional<Version> glibc;
  Strings hwcaps;              ///< The `glibc-hwcaps` subdirectories that the processor can use, the best first.
  std::string platform_token;  ///< What `$PLATFORM` stands for.
  std::string loader;          ///< The ELF interpreter, for libraries that are examined without a program.
  bool operator==(const Platform&) const = default;
};

/// A machine as one environment sees it. A saved report gives it back whole.
struct Machine {
  std::string name;
  Platform platform;
  std::optional<std::string> driver_version;
  Probe nvml;
  std::vector<Gpu> gpus;             ///< Every card, whatever the mask.
  int inaccessible_gpus = 0;         ///< Cards that NVML counts, and refuses to describe.
  std::vector<NvmlIndex> lost_gpus;  ///< Cards that NVML can no longer reach.
  CudaDriver cuda;                   ///< What the mask leaves.
  System system;
  std::string working_driver;        ///< Where that `libcuda.so.1` fails: another one, which answers.
  Strings working_driver_libraries;  ///< The driver's other libraries beside it, where those are out of reach too.

  /// The card that holds a CUDA device or MIG instance.
  const Gpu* gpu_of(const CudaDevice& device) const {
    for (const Gpu& gpu : gpus) {
      if (!device.uuid.text.empty() && gpu.uuid == device.uuid) return &gpu;
    }
    for (const Gpu& gpu : gpus) {
      if (!device.pci_bus_id.empty() && gpu.pci_bus_id == device.pci_bus_id) return &gpu;
      for (const MigInstance& instance : gpu.mig_instances) {
        if (instance.uuid == device.uuid) return &gpu;
      }
    }
    return nullptr;
  }
  /// The number that CUDA gives to a card or instance, if it shows it.
  std::optional<CudaOrdinal> ordinal_of(const Uuid& uuid) const {
    for (const CudaDevice& device : cuda.devices) {
      if (device.uuid == uuid) return device.ordinal;
    }
    return std::nullopt;
  }
  bool operator==(const Machine&) const = default;
};

}  // namespace gpuprep
