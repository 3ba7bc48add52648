#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/version.h"
#include "fs/real.h"

namespace gpuprep {

/// What is lost when a library does not load, the least first.
enum class Need {
  optional,  ///< A feature that few programs use.
  feature,   ///< Common operations, such as convolutions, although the GPU is listed.
  gpu,       ///< The GPU: the framework falls back to the CPU.
  start,     ///< Everything: the import or the program fails.
};

enum class LibraryState {
  found,
  missing,
  corrupt,       ///< The loader refuses the file.
  fatal,         ///< The loader crashes or hangs on the file.
  incompatible,  ///< It lacks a symbol or version that `needed_by` imports.
};

/// A library's file, and what can be read from it.
struct LibraryFile {
  std::string path;
  std::string soname;  ///< The file's own, which a wrong link does not change.
  std::optional<Version> version;
  std::optional<Version> cuda;  ///< The CUDA that it was built for; perhaps the major alone.
  FileIdentity identity{};
};

/// A file that a repair could use instead.
struct Candidate {
  LibraryFile file;
  std::string place;   ///< The installation that holds it: "the environment's NVIDIA wheels", "CUDA_HOME".
  LibraryFile head{};  ///< The head of its family, which comes along.
  std::map<std::string, std::string> family{};        ///< By soname: the files that must come from the same release.
  std::map<std::string, std::string> dependencies{};  ///< By soname: what it needs, as its own place has them.
};

/// One name that the program asks the loader for, and the outcome.
struct Library {
  std::string soname;
  Need need = Need::gpu;
  LibraryState state = LibraryState::missing;
  std::optional<LibraryFile> file;  ///< The one that wins the search.
  std::string rule;                 ///< How it was found: "DT_RUNPATH of libfoo.so", "ld.so.cache".
  std::string needed_by;            ///< A path.
  std::string problem;
  bool crashes_with_gpu = false;     ///< The loader crashes on it, but is asked for it only if the driver shows a GPU.
  bool resident = false;             ///< A live process has loaded it already.
  bool stray = false;                ///< It is of another release than the head of its family.
  std::vector<Candidate> elsewhere;  ///< Where it is at fault: other files of this soname, the best first,
  Strings relatives;                 ///< and the paths of other major versions.
};

/// Compiled GPU code: `sm_80` (a cubin) or `compute_90` (PTX).
struct Architecture {
  Version capability{0};
  bool ptx = false;
  char suffix = 0;  ///< 'a' for that exact card, 'f' for its family.
  bool operator==(const Architecture&) const = default;
  std::string str() const;
};

/// What a framework refuses in a library: a version below `least`, or exactly `refused`.
struct VersionRule {
  std::string stem;  ///< "libcudnn".
  Version least{0};
  Need lost = Need::gpu;
  std::optional<Version> refused{};
  std::optional<Version> beside_cublas{};  ///< If set, it holds only with several GPUs and a cuBLAS this new.
};

/// A GPU build of the same framework that could be installed instead.
struct AlternativeBuild {
  Strings wheels;
  Strings conda;
  int cuda_major = 0;
  Version least_capability{0};
  Version most_capability{99};
  Strings replaces{};  ///< Wheels that must be removed first.
};

/// How a framework behaves where frameworks differ.
struct Quirks {
  std::optional<Version> least_capability{};   ///< It does not list older cards,
  std::optional<int> least_multiprocessors{};  ///< nor smaller ones,
  bool keeps_largest = false;                  ///< except that the largest is always listed.
  bool lists_with_old_driver = false;          ///< It lists GPUs that the runtime then refuses.
  bool raises_with_old_driver = false;         ///< It lists none, and does not use the CPU either.
  bool counts_by_nvml = false;                 ///< Its count ignores whether CUDA works.
  bool needs_device_node = false;
  bool compiles_for_card = false;  ///< It makes its own kernels, so a card newer than the build costs nothing.
  bool insists = false;            ///< It raises rather than use the CPU.
  std::string declined{};          ///< The setting that tells it to use the CPU.
};

enum class BuildKind {
  cuda,
  cpu,
  rocm,
  unknown,     ///< Its files are in a form that gpuprep does not know.
  unreadable,  ///< Half-installed, or not readable.
};

/// An installed framework, or a native program, as its files describe it.
struct Build {
  std::string name;   ///< "tensorflow", "pytorch", "jax", "onnxruntime" or "native".
  std::string title;  ///< "TensorFlow".
  std::optional<std::string> version;
  std::string path;  ///< The package's directory, or the program.
  BuildKind kind = BuildKind::unreadable;
  std::string remark;  ///< Why it is of that kind, if not CUDA.
  std::optional<Version> cuda;
  std::vector<Architecture> architectures;
  std::vector<VersionRule> version_rules;
  std::map<std::string, std::string> facts;  ///< For the framework's own file alone.

  /// Set if it compiles with XLA: the directories where it looks for `ptxas` and `libdevice` by itself.
  std::optional<Strings> xla_roots;
  std::optional<std::string> xla_data_dir;  ///< What it uses where `XLA_FLAGS` names none.
  Quirks quirks;

  bool native = false;                         ///< A program or library rather than a Python package.
  bool conda = false;                          ///< Installed by conda rather than from a wheel.
  std::string package;                         ///< The wheel or conda package that holds it.
  std::string with_cuda;                       ///< The requirement that installs this release with its CUDA wheels.
  std::map<std::string, std::string> pins;     ///< The versions that it asks of other packages, such as "==9.3.0.75".
  std::vector<AlternativeBuild> alternatives;  ///< The best first.
};

struct Tool {
  std::string path;
  std::string rule;
  std::optional<Version> version;
};

/// What XLA will compile with, and what else the program's places hold.
struct Toolchain {
  std::optional<Tool> ptxas;
  std::optional<Tool> libdevice;
  std::vector<Tool> other_ptxas;
  std::vector<Tool> other_libdevice;
};

/// A wheel or a conda package.
struct Distribution {
  std::string name;  ///< Lower case, with hyphens.
  std::string version;
  std::string record;  ///< Its `dist-info` directory or `conda-meta` file.
  bool conda = false;
};

enum class Installer { pip, uv, conda };

/// A Python interpreter's installation.
struct Python {
  std::string executable;  ///< As the user would type it.
  std::string prefix;
  std::string base_prefix;
  Strings path;                                ///< `sys.path`.
  std::map<std::string, std::string> modules;  ///< Where each framework's top-level module is.
  std::vector<Distribution> packages;
  Installer installer = Installer::pip;
  std::string conda_program;  ///< "conda", "mamba" or "micromamba".

  /// The first of that name on `sys.path`, or in the conda prefix.
  const Distribution* package(std::string_view name, bool conda = false) const;
};

}  // namespace gpuprep
