#pragma once

#include <array>
#include <memory>

#include "base/environment.h"
#include "model/component.h"
#include "model/finding.h"
#include "model/machine.h"
#include "model/path_fix.h"
#include "model/request.h"

namespace gpuprep {

struct Knowledge;

enum class Verdict { gpu, cpu, fails, unknown };
inline std::array<std::string_view, 4> names_of_values(Verdict /*verdict*/) {
  return {"gpu", "cpu", "fails", "unknown"};
}
inline std::string_view name_of(Verdict verdict) { return names_of_values(verdict).at(static_cast<size_t>(verdict)); }

/// What a verdict rests on.
enum class Basis { tested, untested, trial };
std::string_view name_of(Basis basis);

/// The steps of a trial, in order.
enum class Stage { importing, listing, computing };
inline std::array<std::string_view, 3> names_of_values(Stage /*stage*/) { return {"import", "list", "compute"}; }

/// What the real framework did in one child process.
struct Trial {
  Verdict verdict = Verdict::unknown;  ///< Unknown if it could not be started, or did not end in time.
  Stage stage = Stage::importing;      ///< The last that it began.
  std::optional<int> gpu_count;
  std::string detail;             ///< The exception, how it crashed, or why it gave no answer.
  std::string first_exception;    ///< The one that led to that in `detail`, if it is another.
  std::vector<TracedLoad> loads;  ///< Unless it got a GPU: those that have to do with NVIDIA's libraries.
  Strings unloaded;               ///< Those of NVIDIA's libraries that it then asked for in vain.
  bool lasting = false;           ///< It ended by itself, and not because a GPU was full or taken.
  bool cached = false;            ///< An earlier run made it.
  std::optional<bool> held;       ///< Whether the prediction did. Unknown where there was none, or no answer.

  /// A package that has no use for a GPU of its own is tried no further.
  bool only_imported() const { return verdict == Verdict::gpu && stage == Stage::importing; }
  bool failed() const { return verdict == Verdict::cpu || verdict == Verdict::fails; }
};

/// A library that serves a framework alone, and not once another framework has been imported.
struct Clash {
  std::string other;  ///< The other framework's name.
  std::string detail;
};

/// A framework that shows a library's symbols to all that is loaded later, where a package has its own copy of them.
struct SymbolClash {
  const PackageData* framework = nullptr;
  std::string title;  ///< Of what both hold.
  std::string exposed;
  std::string own;
};

/// One framework or GPU package: what was observed, and what follows.
struct Observed : Component {
  explicit Observed(Component component = {}) : Component(std::move(component)) {}
  std::vector<Library> libraries;
  std::optional<Toolchain> toolchain;
  std::optional<GpuRuntime>
      own_driver;  ///< Where its search finds another `libcuda.so.1` than the host's, and for HIP.
  std::vector<Clash> clashes;
  std::vector<SymbolClash> symbol_clashes;
  std::string moved_assertion;  ///< One that shows a package to be compiled against other headers than its parent's.
  std::vector<Compiler> compilers;
  bool replayed = false;                ///< A package is not, where its parent's process could not be modelled.
  std::vector<const Binary*> binaries;  ///< Those of a package's contents that it loads.

  Verdict verdict = Verdict::unknown;
  std::optional<int> gpu_count;
  std::vector<Uuid> usable;  ///< The devices that it can compute on.

  Basis basis = Basis::untested;
  Stage doubtful_stage = Stage::listing;  ///< The last at which a fault is predicted, which a trial must pass.

  std::optional<Trial> trial;  ///< It has the last word.
  std::optional<Trial> repaired_trial;

  const Library* library(std::string_view stem) const;
};

enum class Scope {
  here,        ///< This program on this machine.
  build_only,  ///< The driver is ignored.
  against,     ///< The host is a saved one.
};

/// The doctor's answer.
struct Report {
  std::shared_ptr<const Knowledge> knowledge;  ///< What it was judged by.
  Scope scope = Scope::here;
  Backend backend = Backend::automatic;
  std::shared_ptr<const Python> python;
  PathFix fix;
  std::string interrupted_fix;  ///< The journal's file of a step that has not ended.
  std::string python_problem;   ///< Why the interpreter could not be asked.
  std::string pending_runner;   ///< Such as "uv run", which will first make or change the environment.
  Strings absent_frameworks;    ///< Asked for by name, and not installed.
  Strings unread;               ///< Why files that a verdict may rest on could not be read.
  Machine host;
  Vendor vendor = Vendor::nvidia;  ///< Whose cards the program would use.
  /// What a saved node found of itself, where its report is too old to hold the facts behind that.
  std::optional<Findings> saved_host_findings;
  Environment variables;  ///< Only those that bear on the GPU: reports get pasted in public.
  std::vector<Observed> frameworks;
  std::vector<Observed> packages;
  Findings findings;

  /// The frameworks, and then the packages.
  std::vector<const Observed*> all() const;
  std::vector<Observed*> all();
  /// Those that a program computes with: the frameworks, and the packages that need none.
  std::vector<const Observed*> engines() const;
  const Observed* parent_of(const Component& package) const;
  /// The framework or package of that name, if there is one.
  const Observed* named(const std::string& name) const;
};

/// What `doctor --json` printed, in any release. A later one may know ids and values that this one does not.
struct SavedReport {
  struct File {
    std::string name;  ///< A soname, "ptxas" or "libdevice".
    std::string state;
    std::string version;
    std::string path;
  };
  struct Framework {
    std::string name;
    std::string version;
    std::string verdict;
    std::optional<int> gpu_count;
    std::string build;
    std::string cuda_version;
    std::string rocm_version;
    std::vector<File> files;
  };
  struct Finding {
    std::string id;
    std::string severity;
    std::string framework;
    std::string package;
    std::string message;
    Strings notes;
    Strings help;
    bool repairable = false;
    bool ignored = false;
  };

  std::string scope;
  std::string python;
  Machine host;
  bool whole_host = false;  ///< The first release saved only a part of it.
  Environment variables;
  std::vector<Framework> frameworks;
  std::vector<Framework> packages;
  std::vector<Finding> findings;
};

}  // namespace gpuprep
