#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "model/finding.h"
#include "model/machine.h"
#include "model/package.h"
#include "model/request.h"

namespace gpuprep {

enum class Verdict { gpu, cpu, fails, unknown };
std::string_view name_of(Verdict verdict);

/// What the real framework did in one child process.
struct Trial {
  Verdict verdict = Verdict::unknown;
  std::optional<int> gpu_count;
  std::string detail;  ///< The error, if there was one.
  Verdict predicted = Verdict::unknown;
  std::optional<bool> held;  ///< Unknown where there was no prediction or no answer.
};

/// A library that serves a framework alone, and not once another framework has been imported.
struct Clash {
  std::string other;  ///< The other framework's name.
  std::string detail;
};

/// One framework: what was observed, and what follows.
struct FrameworkReport {
  Build build;
  std::vector<Library> libraries;
  std::optional<Toolchain> toolchain;
  std::optional<CudaDriver> own_driver;  ///< Where its search finds another `libcuda.so.1` than the host's.
  std::vector<Clash> clashes;

  Verdict verdict = Verdict::unknown;
  std::optional<int> gpu_count;
  std::vector<Uuid> usable;  ///< The devices that it can compute on.

  std::optional<Trial> trial;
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
  Scope scope = Scope::here;
  Backend backend = Backend::automatic;
  std::optional<Python> python;
  std::string python_problem;  ///< Why the interpreter could not be asked.
  Strings absent_frameworks;   ///< Asked for by name, and not installed.
  Machine host;
  Environment variables;  ///< Only those that bear on the GPU: reports get pasted in public.
  std::vector<FrameworkReport> frameworks;
  Findings findings;

  /// The doctor's exit status: 0 sound, 1 an error finding, 3 could not tell.
  int exit_status() const;
};

}  // namespace gpuprep
