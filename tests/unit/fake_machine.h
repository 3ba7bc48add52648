#pragma once

#include <elf.h>

#include "engine/engine.h"
#include "memory_filesystem.h"
#include "model/machine_json.h"

namespace gpuprep {

struct FakeLibrary {
  std::string soname{};
  Strings needed{};
  std::string runpath{};
  std::string rpath{};
};

/// The smallest x86-64 shared object that has these dynamic entries.
inline std::string elf_bytes(const FakeLibrary& library) {
  std::string strings(1, '\0');
  std::vector<Elf64_Dyn> entries;
  const auto add = [&](int64_t tag, const std::string& text) {
    if (!text.empty()) entries.push_back({tag, {std::exchange(strings, strings + text + '\0').size()}});
  };
  for (const std::string& name : library.needed) add(DT_NEEDED, name);
  add(DT_SONAME, library.soname);
  add(DT_RUNPATH, library.runpath);
  add(DT_RPATH, library.rpath);
  const uint64_t table = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr);
  const uint64_t text = table + (entries.size() + 2) * sizeof(Elf64_Dyn);
  append(entries, {{DT_STRTAB, {text}}, {DT_NULL, {0}}});
  const Elf64_Ehdr header{{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          ET_DYN,
                          EM_X86_64,
                          EV_CURRENT,
                          0,
                          sizeof(Elf64_Ehdr),
                          0,
                          0,
                          sizeof(Elf64_Ehdr),
                          sizeof(Elf64_Phdr),
                          2,
                          0,
                          0,
                          0};
  const std::array<Elf64_Phdr, 2> segments{
      {{PT_LOAD, PF_R, 0, 0, 0, text + strings.size(), 0, 0}, {PT_DYNAMIC, PF_R, table, table, 0, text - table, 0, 0}}};
  const auto raw = [](const void* data, size_t size) { return std::string(static_cast<const char*>(data), size); };
  return raw(&header, sizeof header) + raw(segments.data(), sizeof segments) + raw(entries.data(), text - table) +
         strings;
}

/// A machine in memory, with a virtual environment at /env. Its interpreter and its driver answer from these fields.
class FakeMachine {
 public:
  static inline const std::string site = "/env/lib/site-packages";

  FakeMachine() {
    files.put("/env/bin/python", {.content = elf_bytes({}), .executable = true});
    files.put(site, {FileKind::directory});
    library("/lib64/ld.so");
    library("/lib64/libcuda.so.1");
    write("/dev/nvidiactl");
  }

  MemoryFilesystem files;
  Environment environment{{"PATH=/env/bin", "HOME=/home"}};
  Strings cards{"8.0", "8.0"};  ///< Their compute capabilities.

  int cuda_error = 0;
  std::string trial_output;
  Strings started;  ///< The first word of each command that was run.

  void write(const std::string& path, std::string content = "") { files.put(path, {.content = std::move(content)}); }

  /// With a `version`, the soname is a symlink to a file that bears it, as in the toolkit.
  void library(const std::string& path, FakeLibrary library = {}, const std::string& version = "") {
    if (library.soname.empty()) library.soname = paths::name(path);
    const std::string real =
        version.empty() ? path : paths::parent(path) + "/" + Soname(Soname(path).stem(), version).str();
    if (real != path) files.put(path, {.target = real});
    write(real, elf_bytes(library));
  }

  void distribution(const std::string& name, const Strings& requirements = {}) {
    std::string metadata;
    for (const std::string& requirement : requirements) metadata += "Requires-Dist: " + requirement + "\n";
    write(site + "/" + name + ".dist-info/METADATA", metadata);
  }

  static std::string wheel(const std::string& directory, const std::string& soname) {
    return site + "/nvidia/" + directory + "/lib/" + soname;
  }

  /// CUDA 12's wheels. Returns their directories, as a search path.
  std::string cuda_wheels() {
    Strings directories;
    for (const auto& [directory, soname, version] : {std::array{"cuda_runtime", "libcudart.so.12", "12.5.82"},
                                                     {"cublas", "libcublas.so.12", "12.5.3"},
                                                     {"cublas", "libcublasLt.so.12", "12.5.3"},
                                                     {"cufft", "libcufft.so.11", "11.2.3"},
                                                     {"cusolver", "libcusolver.so.11", "11.6.3"},
                                                     {"cusparse", "libcusparse.so.12", "12.5.1"},
                                                     {"cudnn", "libcudnn.so.9", "9.10.2"}}) {
      library(wheel(directory, soname), {}, version);
      add_once(directories, paths::parent(wheel(directory, soname)));
    }
    files.put(site + "/nvidia/cuda_nvcc/bin/ptxas", {.executable = true});
    write(site + "/nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc");
    distribution("nvidia_cuda_nvcc_cu12-12.5.82");
    return join(directories, ":");
  }

  /// Laid out as 2.22 is, with its CUDA wheels.
  void tensorflow() {
    const std::string package = site + "/tensorflow";
    distribution("tensorflow-2.22.0", {"nvidia-cufft-cu12<12.0,>=11.2.3.61; extra == 'and-cuda'"});
    write(package + "/__init__.py");
    write(package + "/python/platform/build_info.py", "build_info = dict([('is_cuda_build', True)])");
    write(package + "/include/third_party/gpus/cuda/cuda_config.h",
          "#define TF_CUDA_VERSION \"12.5.1\"\n#define TF_CUDNN_VERSION \"9\"\n#define TF_CUDA_COMPUTE_CAPABILITIES "
          "60, 80, 90\n");
    write(package + "/include/third_party/gpus/cudnn/include/cudnn_version.h", "#define CUDNN_MINOR 10\n");
    library(package + "/libtensorflow_framework.so.2", {.runpath = cuda_wheels()});
    library(package + "/python/_pywrap_tfe.so", {.needed = {"libtensorflow_framework.so.2"}, .runpath = "$ORIGIN/.."});
  }

  /// It links the CUDA runtime, and has no search path for it.
  void pytorch(const std::string& source = "") {
    distribution("torch-2.10.0");
    write(site + "/torch/__init__.py", source);
    write(site + "/torch/version.py", "__version__ = '2.10.0+cu128'\ncuda: str = '12.8'\nhip = None\n");
    library(site + "/torch/lib/libtorch_global_deps.so", {.needed = {"libcudart.so.12"}});
    library(site + "/torch/_C.cpython-311.so");
  }

  Context context() {
    Context context("/gpuprep");
    context.environment = environment;
    context.files = &files;
    context.cache = {};
    context.platform = {"x86_64", Version{2, 36}, {}, "x86_64", "/lib64/ld.so"};
    context.spawn = [this](const Strings& command, const Environment& variables, Milliseconds) -> Result<Child> {
      started.push_back(command[0]);
      const bool is_trial = variables.get("LD_DEBUG").has_value();
      const std::string output = command[0] == "/gpuprep" ? driver_answer(command.at(2))
                                 : is_trial               ? trial_output
                                                          : python_answer(variables);
      return [output](std::string_view) { return Finished{output, "", false, 0, {}}; };
    };
    return context;
  }

  Report doctor(const DoctorRequest& request = {}) { return examine(request, context()).value(); }
  SetupResult plan(SetupRequest request = {}) {
    request.dry_run = true;
    return std::move(prepare(request, context()).value());
  }

 private:
  std::string driver_answer(const std::string& question) const {
    Machine host;
    const int code = cards.empty() ? 100 : cuda_error;
    host.driver_version = "580.1";
    host.nvml.state = question == "nvml" ? ProbeState::ready : ProbeState::unasked;
    host.cuda.probe = {code != 0 ? ProbeState::failed : ProbeState::ready, code, "/lib64/libcuda.so.1", ""};
    host.cuda.version = Version{13, 0};
    for (int i = 0; i < std::ssize(cards); ++i) {
      const RuntimeDevice device{DeviceOrdinal{i},
                                 {formatted("GPU-{}", i)},
                                 "Card",
                                 formatted("0000:0{}:00.0", i),
                                 Version::parse(cards[i]),
                                 {},
                                 40 * gibibyte};
      if (code == 0) host.cuda.devices.push_back(device);
      Gpu& gpu = host.gpus.emplace_back();
      gpu.index = GpuIndex{i};
      gpu.uuid = device.uuid;
      gpu.pci_bus_id = device.pci_bus_id;
    }
    return probe_answer(host).append(probe_end);
  }

  std::string python_answer(const Environment& variables) const {
    Strings fields{"",     "gpuprep", "prefix", "/env",     "base_prefix",
                   "/usr", "path",    site,     "variable", "LD_LIBRARY_PATH=" + variables.text("LD_LIBRARY_PATH")};
    for (const std::string& name : files.names_in(site))
      append(fields, {"module", formatted("{1}={0}/{1}", site, name)});
    append(fields, {"end", "", ""});
    return join(fields, {"\0", 1});
  }
};

inline Strings ids_of(const Findings& findings) {
  Strings ids;
  for (const Finding& finding : findings) ids.push_back(name_of(finding.id));
  return ids;
}

}  // namespace gpuprep
