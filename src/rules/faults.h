#pragma once

#include "model/report.h"

namespace gpuprep {

enum class FaultKind {
  absent,
  unreadable,
  corrupt,
  refused,       ///< It asks for an executable stack.
  incompatible,  ///< A symbol or version is not there.
  mislinked,     ///< The file is another library, or another major version.
  other_cuda,    ///< The right soname, built for another CUDA.
  too_old,
  mixed_release,  ///< Of another release than the rest of its family.
  other_install,  ///< A trial failed with it, and the environment has a copy of its own.
};

/// What is wrong with one of a framework's libraries.
struct Fault {
  const Library* library;
  FaultKind kind;
  Need lost;
  std::string detail;  ///< A whole clause, which names the file.
  /// The files that pass every test that can be made without loading the rest, the best first.
  std::vector<const Candidate*> cures{};

  bool doubtful = false;  ///< It is worth a repair, and no alarm.

  /// The search found no file that it could open.
  bool is_unreached() const { return kind == FaultKind::absent || kind == FaultKind::unreadable; }
};

/// The driver's own library is left to the driver's rules. Programs try many libraries that they can do without, so of
/// a traced build's faults, and of those in doubt, only those count that another file could cure.
std::vector<Fault> library_faults(const Observed& framework, const Report& report);
/// The entry of the NVIDIA library that needs `library`, if it is one.
const Library* requester_of(const Library& library, const Observed& framework, const Report& report);

/// The answer of the `libcuda.so.1` that this framework loads.
const GpuRuntime& driver_of(const Observed& framework, const Machine& host);

}  // namespace gpuprep
