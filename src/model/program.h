#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/version.h"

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
  std::string place;            ///< For a candidate: the kind of installation that holds it.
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
  bool resident = false;               ///< A live process has loaded it already.
  std::vector<LibraryFile> elsewhere;  ///< Other files of this name that the program's places hold, the best first.
  std::vector<LibraryFile> relatives;  ///< Where it is missing: other major versions that they hold.
};

/// Compiled GPU code: `sm_80` (a cubin) or `compute_90` (PTX).
struct Architecture {
  Version capability{0};
  bool ptx = false;
  char suffix = 0;  ///< 'a' for that exact card, 'f' for its family.
  bool operator==(const Architecture&) const = default;
};

/// What a framework refuses in a library: a version below `least`, or exactly `refused`.
struct VersionRule {
  std::string stem;  ///< "libcudnn".
  Version least{0};
  Need lost = Need::gpu;
  std::optional<Version> refused{};
};

enum class BuildKind { cuda, cpu, rocm, unreadable };

/// An installed framework, or a native program, as its files describe it.
struct Build {
  std::string name;   ///< "tensorflow", "pytorch", "jax", "onnxruntime" or "native".
  std::string title;  ///< "TensorFlow".
  std::optional<std::string> version;
  std::string path;  ///< The package's folder, or the program.
  BuildKind kind = BuildKind::unreadable;
  std::string remark;  ///< Why it is of that kind, if not CUDA.
  std::optional<Version> cuda;
  std::vector<Architecture> architectures;
  std::vector<VersionRule> version_rules;
  std::map<std::string, std::string> facts;  ///< For the framework's own file alone.

  /// Set if it compiles with XLA: the folders where it looks for `ptxas` and `libdevice` by itself.
  std::optional<Strings> xla_roots;
  std::optional<Version> least_capability;  ///< It passes over older cards.
  bool conda = false;                       ///< Installed by conda rather than from a wheel.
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
struct Package {
  std::string name;  ///< Lower case, with hyphens.
  std::string version;
  std::string record;  ///< Its `dist-info` folder or `conda-meta` file.
  bool conda = false;
};

enum class Installer { pip, uv, conda };

/// A Python interpreter's installation.
struct Python {
  std::string executable;  ///< As the user would type it.
  std::string prefix;
  Strings path;                                ///< `sys.path`.
  std::map<std::string, std::string> modules;  ///< Where each framework's top-level module is.
  std::vector<Package> packages;
  Installer installer = Installer::pip;
  std::string conda_program;  ///< "conda", "mamba" or "micromamba".

  const Package* package(std::string_view name) const;
};

}  // namespace gpuprep
