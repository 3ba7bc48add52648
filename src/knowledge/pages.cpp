#include "knowledge/pages.h"

#include <stdexcept>

namespace gpuprep {
namespace {

using Pages = std::vector<Page>;

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
Pages library_pages() {
  return {
      {FindingId::library_not_on_path,
       "a CUDA library is installed where the loader does not look",
       "The framework asks the loader for a library by name. The file is in a wheel, a conda prefix or a toolkit, but "
       "no search path leads there. TensorFlow then runs on the CPU, and most other programs stop.",
       {"start the program with `gpuprep run -- COMMAND`, which makes the library reachable"}},
      {FindingId::library_missing,
       "a CUDA library that the program needs is not installed",
       "No wheel, conda package or toolkit has a file of the name that the framework asks for. A working `nvidia-smi` "
       "says nothing of this: it needs only the driver.",
       {"run `gpuprep doctor`, which names the library and gives the install command for this build"}},
      {FindingId::library_wrong_major,
       "a CUDA library is there only in another major version",
       "Each build is tied to one major version of CUDA and of cuDNN. Another major version does not do, even when it "
       "is linked under the expected name: it may load, and then fails on first use.",
       {"install the major version that the framework was built for, and remove any link made by hand",
        "or install a build of the framework for the libraries that you have"}},
      {FindingId::library_shadowed,
       "a library from another installation loads in place of the right one",
       "The loader takes the first file of a name that it finds. A toolkit on `LD_LIBRARY_PATH` or in the system's "
       "cache can win over the framework's own wheels, and libraries from two installations then fail on each other's "
       "symbols. JAX reports this as a library that was not found.",
       {"start the program with `gpuprep run -- COMMAND`, which puts one consistent set first",
        "or take the other installation off `LD_LIBRARY_PATH`"}},
      {FindingId::library_corrupt,
       "a library's file is damaged, or is no library for this machine",
       "The file that wins the search is empty, cut short or for another architecture, and the loader does not go on "
       "to a sound copy. Usual causes are a full disk, a link copied as text, and a driver's file baked into a "
       "container image.",
       {"reinstall the package that owns the file",
        "if there is a sound copy, start the program with `gpuprep run -- COMMAND`"}},
      {FindingId::library_already_loaded,
       "the wrong library is loaded in this process already",
       "A library cannot be replaced once it is loaded. Something that was imported earlier brought in another version "
       "than the framework needs.",
       {"restart the process or the notebook's kernel, and call `gpuprep.setup()` before any other import"}},
      {FindingId::library_too_old,
       "a CUDA library is older than the framework accepts",
       "The library loads, but the framework checks its version and refuses it. JAX does so at start-up, and then runs "
       "on the CPU.",
       {"upgrade the package that holds the library; `gpuprep doctor` gives the command"}},
      {FindingId::cudnn_too_old,
       "the cuDNN that loads is older than the build needs",
       "The framework needs the major version of cuDNN that it was built with, and at least that minor version. The "
       "GPU is listed all the same, and the first convolution fails. Installing another framework often downgrades "
       "cuDNN.",
       {"install a newer cuDNN of the same major version; `gpuprep doctor` gives the command"}},
      {FindingId::mixed_cuda_packages,
       "packages for different CUDA versions claim the same files",
       "NVIDIA's `-cu11`, `-cu12` and `-cu13` wheels install into the same folders, so the last one installed "
       "overwrites the others, and removing one breaks the rest.",
       {"look at `pip list | grep -i nvidia`, uninstall the family that is not needed, then reinstall the other with "
        "`--force-reinstall`"}},
      {FindingId::frameworks_conflict,
       "two frameworks need different versions of one library",
       "A process holds one library of each name. Whichever framework is imported first decides the version for both.",
       {"import first the framework that needs the newer version, or give each its own environment"}},
      {FindingId::libstdcxx_too_old,
       "the C++ runtime that loads is too old",
       "A library needs a `GLIBCXX` or `CXXABI` version that the `libstdc++.so.6` in the process lacks. Often the "
       "system's copy is loaded before a conda environment's, or the other way round.",
       {"in a conda environment, run `conda install -c conda-forge libstdcxx-ng`; on a cluster, load a newer GCC "
        "module",
        "if a newer copy is installed already, start the program with `gpuprep run -- COMMAND`"}},
      {FindingId::xla_toolchain_missing,
       "XLA cannot find `ptxas` or `libdevice`",
       "TensorFlow and JAX compile GPU code while they run, with two files from NVIDIA's compiler package. The GPU is "
       "listed without them, and the first compilation fails. Keras optimizers compile by default.",
       {"start the program with `gpuprep run -- COMMAND`, which points XLA at a copy if there is one",
        "or install them: `pip install nvidia-cuda-nvcc-cu12` for a CUDA 12 build"}},
      {FindingId::ptxas_shadowed,
       "an older `ptxas` is used in place of the right one",
       "XLA looks on `PATH` before it looks in the environment, so an old toolkit's assembler wins. That one does not "
       "know the card, or the version of PTX that it is given.",
       {"start the program with `gpuprep run -- COMMAND`, which points XLA at the right one",
        "or take the old toolkit off `PATH`, and check with `ptxas --version`"}},
  };
}

Pages build_pages() {
  return {
      {FindingId::cpu_only_build,
       "the installed framework was built without CUDA",
       "No driver or library gives such a build a GPU. It comes from a CPU package or index, from JAX without its CUDA "
       "plugin, or from `onnxruntime` installed over `onnxruntime-gpu`.",
       {"install the CUDA build; `gpuprep doctor` gives the command"}},
      {FindingId::gpu_arch_unsupported,
       "the build has no code for this GPU",
       "A build holds code for a range of compute capabilities, and so does cuDNN. A card below the range cannot run "
       "it. A card above it can only if the build has PTX, which the driver compiles slowly at first use.",
       {"for a new card, install a build for a newer CUDA; for an old one, a build for an older CUDA",
        "`gpuprep doctor` shows the card's capability beside the build's"}},
      {FindingId::gpu_ignored,
       "TensorFlow passes over a GPU that has few multiprocessors",
       "Beside a larger card, TensorFlow leaves out one that has fewer than 8 multiprocessors.",
       {"to use it all the same, set `TF_MIN_GPU_MULTIPROCESSOR_COUNT` to its count"}},
      {FindingId::no_framework,
       "the framework is not installed for this Python",
       "The interpreter that was used does not have the framework. Most often it belongs to another environment than "
       "was meant.",
       {"activate the environment, or name it: `gpuprep doctor --python PATH`"}},
      {FindingId::installation_broken,
       "a package is half installed, or does not fit the others",
       "Files of the framework are missing or unreadable, or it was built for other versions of its companions, such "
       "as `jaxlib`, `torchvision`, NumPy or the system's C library.",
       {"run `pip check`, and reinstall the framework and its companions in one command"}},
      {FindingId::interpreter_unusable,
       "Python does not start, or does not answer",
       "The interpreter was asked where its packages are, and failed or hung. Its environment may have been moved, its "
       "base installation removed, or its file system may be stuck.",
       {"run `python -c pass` to see the error, or name another interpreter with `--python PATH`"}},
      {FindingId::not_checked,
       "something could not be checked",
       "gpuprep makes no claim about it either way. ROCm builds and AMD GPUs are always reported so.",
       {"ask the framework itself: `gpuprep doctor --verify`"}},
      {FindingId::prediction_wrong,
       "the framework did not do what was predicted",
       "`doctor --verify` started the real framework, and the outcome differs from the prediction. The framework is "
       "right, and this is a bug in gpuprep.",
       {"report it, with the output of `gpuprep doctor --verify --json`"}},
  };
}

Pages driver_pages() {
  return {
      {FindingId::no_gpu,
       "this machine has no NVIDIA GPU",
       "There is neither a driver nor an NVIDIA card. On a laptop or a login node that is as it should be, and a "
       "framework's complaints about CUDA can be ignored.",
       {"if a GPU was expected, check with `lspci | grep -i nvidia`, or ask the scheduler for one"}},
      {FindingId::driver_not_loaded,
       "the NVIDIA driver is not installed, or not loaded",
       "The kernel module or `libcuda.so.1` is absent. After a kernel upgrade the module has to be built again, and "
       "Secure Boot refuses one that is not signed. No wheel or conda package holds the driver.",
       {"run `nvidia-smi`; if that fails too, try `sudo modprobe nvidia`, and look at `dkms status`",
        "install or rebuild the driver, and reboot"}},
      {FindingId::driver_too_old,
       "the driver is too old for the program's CUDA version",
       "CUDA 11 needs driver 450, CUDA 12 needs 525, and CUDA 13 needs 580. Within a major version an older driver "
       "runs compiled code, but not newer PTX. The CUDA version in `nvidia-smi` is the newest that the driver "
       "supports, and not one that is installed.",
       {"upgrade the driver, or install a build of the framework for an older CUDA"}},
      {FindingId::driver_mismatch,
       "the driver's libraries and its kernel module differ in version",
       "The two must be of exactly the same version. An upgrade replaces the libraries at once, while the old module "
       "runs until it is unloaded.",
       {"reboot",
        "if it remains, compare `cat /proc/driver/nvidia/version` with `ldconfig -p | grep libcuda`, and remove the "
        "other driver"}},
      {FindingId::driver_stub,
       "a link stub loads in place of the driver",
       "The toolkit's `stubs` folder has a `libcuda.so` that is only for linking. It loads, and every call to it fails "
       "with code 34.",
       {"start the program with `gpuprep run -- COMMAND`, which puts the real driver first",
        "or take the `stubs` folder off `LD_LIBRARY_PATH`"}},
      {FindingId::driver_compat,
       "a forward-compatibility driver loads where it cannot work",
       "The `libcuda.so.1` in a `compat` folder serves data-centre cards, and only over an older kernel module. CUDA's "
       "container images carry one.",
       {"start the program with `gpuprep run -- COMMAND`, which puts the host's driver first",
        "or remove the `cuda-compat` package, or upgrade the host's driver"}},
      {FindingId::driver_unresponsive,
       "the driver or the GPU has stopped working",
       "The driver hangs, crashes or has lost the card. The cause is in the machine and not in the program: power, "
       "heat, memory errors or the PCI link.",
       {"look for the reason with `sudo dmesg | grep -iE 'NVRM|Xid'`",
        "reset the GPU or reboot; on a cluster, report the node"}},
      {FindingId::driver_error,
       "the driver fails with a code that has no one known cause",
       "CUDA did not start, and its code does not tell why. The MPS daemon and a virtual GPU's licence are among the "
       "causes.",
       {"run `nvidia-smi`, and look at `sudo dmesg | grep -i NVRM`"}},
      {FindingId::uvm_unavailable,
       "the driver's unified-memory module is not usable",
       "CUDA needs the `nvidia_uvm` module and `/dev/nvidia-uvm`, and `nvidia-smi` does not, so that one still works. "
       "It often breaks after a suspend. PyTorch blames `CUDA_VISIBLE_DEVICES` for it.",
       {"end the programs that use the GPU, and run `sudo rmmod nvidia_uvm; sudo modprobe nvidia_uvm`, or reboot"}},
      {FindingId::fabric_manager,
       "the NVSwitch fabric is not ready",
       "On machines with NVSwitch, CUDA fails with code 802 until Fabric Manager has started. Its version must be "
       "exactly the driver's.",
       {"run `systemctl status nvidia-fabricmanager`; install the driver's version of it, and start it"}},
      {FindingId::device_permissions,
       "this user may not open the GPU's device files",
       "The `/dev/nvidia*` files belong to a group that the user is not in, or a sandbox or control group forbids "
       "them.",
       {"look at `ls -l /dev/nvidia*`, join the group, and log in again"}},
      {FindingId::container_without_gpu,
       "the container was not given the GPU",
       "The device files and the driver's libraries come from the host, and only on request. A running container can "
       "also lose them when the host's systemd reloads.",
       {"start it with `docker run --gpus all` or `apptainer exec --nv`; Docker needs the NVIDIA Container Toolkit",
        "if `NVIDIA_DRIVER_CAPABILITIES` is set, include `compute`"}},
      {FindingId::wsl_libcuda,
       "the loader does not reach WSL's driver library",
       "Under WSL the driver comes from Windows, in `/usr/lib/wsl/lib`. cuDNN and Triton ask for the unversioned "
       "`libcuda.so`, which the loader's cache lacks there. A Linux driver must not be installed.",
       {"start the program with `gpuprep run -- COMMAND`, or add `/usr/lib/wsl/lib` to `LD_LIBRARY_PATH`"}},
  };
}

Pages usage_pages() {
  return {
      {FindingId::gpus_hidden,
       "every GPU is hidden from the program",
       "`CUDA_VISIBLE_DEVICES` is empty or `-1`. A scheduler does that to a job that asked for no GPU, and so do some "
       "scripts and libraries.",
       {"ask the scheduler for a GPU, as with `--gres=gpu:1`; elsewhere, `unset CUDA_VISIBLE_DEVICES`"}},
      {FindingId::visible_devices_invalid,
       "the GPUs that were asked for are not those that are there",
       "CUDA cuts `CUDA_VISIBLE_DEVICES` at the first entry that is malformed or out of range, and shows nothing if "
       "one is repeated. The program then numbers what is left from 0. With more ranks than GPUs, a rank asks for a "
       "number that does not exist, or shares a card.",
       {"compare `CUDA_VISIBLE_DEVICES` and the number of ranks with `gpuprep list`",
        "let `gpuprep run --devices LIST` or `--per-rank` choose"}},
      {FindingId::device_order,
       "CUDA numbers the GPUs in another order than `nvidia-smi`",
       "CUDA puts the fastest card first, and `nvidia-smi` goes by PCI address. With unlike cards, a number in "
       "`CUDA_VISIBLE_DEVICES` can pick the wrong one.",
       {"choose with `gpuprep run --devices LIST`, or set `CUDA_DEVICE_ORDER=PCI_BUS_ID`"}},
      {FindingId::mig,
       "the GPU is in MIG mode, and the request does not fit that",
       "A card in MIG mode computes only through its instances, and is of no use until one is made. Before driver 570 "
       "a process sees one instance at most.",
       {"give each process one instance, by the UUID that `gpuprep list` shows"}},
      {FindingId::exclusive_mode,
       "the GPU admits one process, and another has it",
       "In exclusive compute mode a second process cannot make a context, and in prohibited mode none can. The other "
       "process may be the program's own parent.",
       {"see who has it with `gpuprep list`, and wait for a free one with `gpuprep run -n 1 --wait -- COMMAND`"}},
      {FindingId::memory_exhausted,
       "the GPU has too little free memory",
       "Another process holds it, or the program needs more than there is. TensorFlow and JAX take most of a card as "
       "they start, unless told to grow. cuDNN and cuBLAS then cannot make their handles, which looks like a broken "
       "installation.",
       {"see who holds it with `gpuprep list`; `gpuprep run -n 1 -- COMMAND` picks a free GPU, and takes memory on "
        "demand",
        "if the program is alone on the GPU, use a smaller batch or model"}},
      {FindingId::configured_too_late,
       "the GPUs were configured after CUDA had started",
       "Visibility, memory growth and logical devices are fixed when they are first used, which an import can do. "
       "Running a notebook's cell again has the same effect.",
       {"restart the process, and configure every GPU first; or leave that to `gpuprep run`"}},
      {FindingId::fork_after_init,
       "a process was forked after CUDA had started",
       "CUDA does not survive a fork, so the child cannot use the GPU. Data loaders and `multiprocessing` fork by "
       "default on Linux.",
       {"call `multiprocessing.set_start_method('spawn')`, or do not touch the GPU before the fork"}},
      {FindingId::nccl_startup,
       "NCCL cannot connect the job's processes",
       "NCCL needs a network interface that all ranks reach, room in `/dev/shm`, and working links between the GPUs. "
       "Its last error is generic, and the reason is in its own log.",
       {"run again with `NCCL_DEBUG=INFO`, and read the first `NCCL WARN`",
        "name the interface in `NCCL_SOCKET_IFNAME`; in Docker, add `--ipc=host`"}},
      {FindingId::kernel_error,
       "code on the GPU failed while it ran",
       "The GPU was found and used, so the set-up is sound. An index out of range, such as a label or a token, is the "
       "usual cause. The error surfaces at a later call than the one at fault.",
       {"run again with `CUDA_LAUNCH_BLOCKING=1`, or on the CPU, to see where it happens"}},
      {FindingId::unrecognised_error,
       "the log holds an error that gpuprep does not know",
       "It may have nothing to do with the GPU. A log that holds one is never called harmless.",
       {"read that line; `gpuprep doctor` tells whether the GPU set-up is sound"}},
  };
}

Pages noise_pages() {
  return {
      {FindingId::noise_duplicate_registration,
       "a plugin was registered twice, which is harmless and no version mismatch",
       "TensorFlow links its cuDNN, cuFFT and cuBLAS plugins twice. The second registration is refused, and the first "
       "one stands. No versions are compared: releases 2.14 to 2.19 print it on healthy machines, and on those without "
       "a GPU. If the GPU is missing, the cause is another. `TF_CPP_MIN_LOG_LEVEL=3` is no cure, since it also hides "
       "real errors.",
       {"nothing needs doing; `gpuprep run -- COMMAND` leaves it out and keeps real errors"}},
      {FindingId::noise_cpu_notice,
       "a notice about CPU instructions, which is harmless",
       "TensorFlow tells which CPU features and oneDNN operations it uses. That has no bearing on the GPU.",
       {"nothing needs doing; `gpuprep run -- COMMAND` leaves it out and keeps real errors"}},
      {FindingId::noise_tensorrt,
       "TensorRT is not installed, which is harmless",
       "TensorRT is an optional optimiser for inference. TensorFlow uses the GPU without it, and only its TF-TRT "
       "converter needs it.",
       {"nothing needs doing; `gpuprep run -- COMMAND` leaves it out and keeps real errors"}},
      {FindingId::noise_numa,
       "the GPU's NUMA node is not known, which is harmless",
       "Desktops, virtual machines and WSL do not tell which memory node a card is near. TensorFlow assumes the first, "
       "and goes on.",
       {"nothing needs doing; `gpuprep run -- COMMAND` leaves it out and keeps real errors"}},
      {FindingId::noise_absl,
       "a notice from the logging library, which is harmless",
       "Abseil says that messages go to standard error because logging was not set up yet. It says nothing about those "
       "messages.",
       {"nothing needs doing; `gpuprep run -- COMMAND` leaves it out and keeps real errors"}},
      {FindingId::noise_progress,
       "a routine notice of progress, which is harmless",
       "The framework tells that it opened a library, created a device, followed a setting, went without a "
       "detail that only tunes its speed, or did not find another kind of accelerator.",
       {"nothing needs doing; `gpuprep run -- COMMAND` leaves it out and keeps real errors"}},
  };
}
// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace

const Page& page_of(FindingId id) {
  static const std::vector<Pages> groups{library_pages(), build_pages(), driver_pages(), usage_pages(), noise_pages()};
  for (const Pages& group : groups) {
    for (const Page& page : group) {
      if (page.id == id) return page;
    }
  }
  throw std::logic_error("no page for " + name_of(id));
}

}  // namespace gpuprep
