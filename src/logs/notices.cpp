#include "logs/notices.h"

namespace gpuprep {
namespace {

constexpr FindingId duplicate = FindingId::noise_duplicate_registration;
constexpr FindingId cpu = FindingId::noise_cpu_notice;
constexpr FindingId tensorrt = FindingId::noise_tensorrt;
constexpr FindingId numa = FindingId::noise_numa;
constexpr FindingId progress = FindingId::noise_progress;

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
constexpr Notice notice_rows[] = {
    {"XLA", duplicate,
     "Unable to register cu? factory|: Attempting to register factory for plugin ? when one has already been "
     "registered"},
    {"XLA", duplicate,
     "Unable to register cu? factory|: INTERNAL: Attempting to register factory for plugin ? when one has already been "
     "registered"},
    {"XLA", duplicate, "Attempting to register factory for plugin| ? when one has already been registered"},
    {"XLA", duplicate,
     "computation placer already registered|. Please check linkage and avoid linking the same target more than once."},

    {"TensorFlow", cpu,
     "This TensorFlow binary is optimized| to use available CPU instructions in performance-critical operations.",
     "To enable the following instructions:| *, in other operations, rebuild TensorFlow with the appropriate compiler "
     "flags."},
    {"TensorFlow", cpu,
     "This TensorFlow binary is optimized| with oneAPI Deep Neural Network Library (oneDNN)* use the following CPU "
     "instructions in performance-critical operations: *",
     "To enable them in other operations|, rebuild TensorFlow with the appropriate compiler flags."},
    {"TensorFlow", cpu,
     "This TensorFlow binary is optimized| with Intel(R) MKL-DNN to use the following CPU instructions in performance "
     "critical operations: *",
     "To enable them in non-MKL-DNN operations|, rebuild TensorFlow with the appropriate compiler flags."},
    {"TensorFlow", cpu, "Your CPU supports instructions that this TensorFlow binary| was not compiled to use: *"},
    {"TensorFlow", cpu,
     "The TensorFlow library wasn't compiled to use| ? instructions, but these are available on your machine and could "
     "speed up CPU computations."},
    {"TensorFlow", cpu,
     "oneDNN custom operations are on|. You may see slightly different numerical results due to floating-point "
     "round-off errors from different computation orders. To turn them off, set the environment variable "
     "`TF_ENABLE_ONEDNN_OPTS=0`."},
    {"TensorFlow", cpu, "CPU Frequency: |# Hz"},

    {"TensorFlow", tensorrt, "TF-TRT Warning: Could not find TensorRT|"},
    {"TensorFlow", tensorrt, "Could not find TensorRT|"},
    {"TensorFlow", tensorrt,
     "Cannot dlopen some TensorRT libraries|. If you would like to use Nvidia GPU with TensorRT, please make sure the "
     "missing libraries mentioned above are installed properly."},
    {"TensorFlow", tensorrt,
     "TF-TRT Warning: Cannot dlopen some TensorRT libraries|. If you would like to use Nvidia GPU with TensorRT, "
     "please "
     "make sure the missing libraries mentioned above are installed properly."},
    {"TensorFlow", tensorrt,
     "Could not load dynamic library 'libnvinfer|?'; dlerror: ?: cannot open shared object file: No such file or "
     "directory"},
    {"TensorFlow", tensorrt,
     "Could not load dynamic library 'libnvinfer|?'; dlerror: ?: cannot open shared object file: No such file or "
     "directory; LD_LIBRARY_PATH: ?"},

    {"XLA", numa,
     "successful NUMA node read from SysFS| had negative value (-1), but there must be at least one NUMA node, so "
     "returning NUMA node zero"},
    {"XLA", numa,
     "successful NUMA node read from SysFS| had negative value (-1), but there must be at least one NUMA node, so "
     "returning NUMA node zero. See more at https://github.com/torvalds/linux/blob/v6.0/Documentation/ABI/testing/"
     "sysfs-bus-pci?L344-L355"},
    {"XLA", numa,
     "successful NUMA node read from SysFS| had negative value (-1), but there must be at least one NUMA node so this "
     "will  be massaged to NUMA node zero in some places. See more at https://github.com/torvalds/linux/blob/v6.0/"
     "Documentation/ABI/testing/sysfs-bus-pci?L344-L355"},
    {"XLA", numa, "could not open file to read NUMA node|: ?numa_node",
     "Your kernel may have been built without NUMA support|."},
    {"TensorFlow", numa,
     "Could not identify NUMA node of| platform GPU id #, defaulting to 0.  Your kernel may not have been built with "
     "NUMA support."},
    {"TensorFlow", numa,
     "Could not identify NUMA node of| /?, defaulting to 0.  Your kernel may not have been built with NUMA support."},
    {"XLA", numa, "ARM64 does not support NUMA| - returning NUMA node zero"},
    {"XLA", numa, "OS X does not support NUMA| - returning NUMA node zero"},

    {"glog", FindingId::noise_absl, "WARNING: Logging before InitGoogleLogging|() is written to STDERR"},
    {"Abseil", FindingId::noise_absl, "WARNING: Logging before flag parsing goes to stderr|."},

    {"TensorFlow", progress,
     "Created device /? with # MB memory|:  -> device: #, name: *, pci bus id: ?, compute capability: #"},
    {"TensorFlow", progress,
     "Created device /? with # MB memory|:  -> device: #, name: *, pci bus id: ?, compute capability: #a"},
    {"TensorFlow", progress,
     "Created TensorFlow device (/? with # MB memory|) -> physical GPU (device: #, name: *, pci bus id: ?, compute "
     "capability: #)"},
    {"TensorFlow", progress, "Successfully opened dynamic library| ?.so.#"},
    {"TensorFlow", progress, "Not creating XLA devices, tf_xla_enable_xla_devices not set|"},
    {"TensorFlow", progress, "None of the MLIR optimization passes are enabled| (registered #)"},
    {"TensorFlow", progress, "None of the MLIR Optimization Passes are enabled| (registered #)"},
    {"TensorFlow", progress,
     "disabling MLIR crash reproducer|, set env var `MLIR_CRASH_REPRODUCER_DIRECTORY` to enable."},
    {"TensorFlow", progress,
     "Overriding orig_value setting because the TF_FORCE_GPU_ALLOW_GROWTH| environment variable is set. Original "
     "config value was #."},
    {"TensorFlow", progress,
     "Overriding orig_value setting because the TF_FORCE_GPU_ALLOW_GROWTH| environment variable is set. Original "
     "config value was false."},
    {"TensorFlow", progress,
     "Overriding allow_growth setting because the TF_FORCE_GPU_ALLOW_GROWTH| environment variable is set. Original "
     "config value was #."},
    {"TensorFlow", progress,
     "Compiled cluster using XLA|!  This line is logged at most once for the lifetime of the process."},
    {"XLA", progress, "successfully opened CUDA library| ? locally"},
    {"XLA", progress,
     "XLA service ? initialized for platform CUDA| (this does not guarantee that XLA will be used). Devices:"},
    {"XLA", progress, "  StreamExecutor device (#): *, Compute Capability| #"},
    {"XLA", progress, "TensorFloat-32 will be used for the matrix multiplication|. This will only be logged once."},
    {"XLA", progress, "Skipping the delay kernel|, measurement accuracy will be reduced"},
    {"XLA", progress,
     "Delay kernel timed out|: measured time has sub-optimal accuracy. There may be a missing warmup execution, please "
     "investigate in Nsight Systems."},
    // CudaExecutor::CreateDeviceDescription asks NVML for the speed of the links, and goes on without it.
    {"XLA", progress, "[ INTERNAL: NVML library doesn't have required functions|. ]"},
    {"XLA", progress, "Nvml call failed with 3(Not Supported). Assuming PCIe| gen 3 x16 bandwidth."},
    // A driver's version may have two parts.
    {"XLA", progress,
     "Could not get kernel mode driver version: [INVALID_ARGUMENT: Version does not match the format| X.Y.Z]"},
    {"TensorFlow", progress,
     "Creating new thread pool with default inter op setting|: #. Tune using inter_op_parallelism_threads for best "
     "performance."},
    {"XLA", progress, "Loaded cuDNN version |#"},
    {"JAX", progress,
     "Unable to initialize backend 'tpu'|: INTERNAL: Failed to open libtpu.so: libtpu.so: cannot open shared object "
     "file: No such file or directory"},
    {"JAX", progress,
     "Unable to initialize backend 'rocm'|: module 'jaxlib.xla_extension' has no attribute 'GpuAllocatorConfig'"},
    {"JAX", progress,
     "Unable to initialize backend 'rocm'|: NOT_FOUND: Could not find registered platform with name: \"rocm\". "
     "Available platform names are: CUDA"},
};
// NOLINTEND(bugprone-suspicious-missing-comma)

// Each of these costs the filter a pass over all that it reads.
constexpr Notice bare_rows[bare_notice_count] = {
    {"Abseil", FindingId::noise_absl,
     "WARNING: All log messages before absl::InitializeLog|() is called are written to STDERR"},
    {"LLVM", progress, "'+ptx85' is not a recognized feature| for this target (ignoring feature)"},
};

}  // namespace

std::span<const Notice> notices() { return notice_rows; }

std::span<const Notice, bare_notice_count> bare_notices() { return bare_rows; }

}  // namespace gpuprep
