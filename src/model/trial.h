#pragma once

#include <array>

#include "model/component.h"

namespace gpuprep {

/// The steps of a trial, in order.
enum class Stage { importing, listing, computing };
inline std::array<std::string_view, 3> names_of_values(Stage /*stage*/) { return {"import", "list", "compute"}; }

enum class TrialResult {
  passed,     ///< It went through its last stage.
  no_gpu,     ///< It listed no GPU.
  failed,     ///< It raised or crashed.
  no_answer,  ///< It could not be started, or did not end in time.
};
inline std::array<std::string_view, 4> names_of_values(TrialResult /*result*/) {
  return {"gpu", "cpu", "fails", "unknown"};
}

/// What the real framework or package did in one child process.
struct Trial {
  TrialResult result = TrialResult::no_answer;
  Stage stage = Stage::importing;  ///< The last that it began.
  std::optional<int> gpu_count;
  std::string detail;             ///< The exception, how it crashed, or why it gave no answer.
  std::string first_exception;    ///< The exception that led to the one in `detail`, if that is another.
  std::vector<TracedLoad> loads;  ///< After a failure: the loads that have to do with a vendor's libraries.
  Strings unloaded;               ///< The vendor's libraries that it then asked for in vain.
  bool is_repeatable = false;     ///< It ended by itself, and not because a GPU was full or taken.
  bool cached = false;            ///< An earlier run made it.

  bool passed() const { return result == TrialResult::passed; }
  /// A package that has no use for a GPU of its own is tried no further than its import.
  bool only_imported() const { return passed() && stage == Stage::importing; }
  bool failed() const { return result == TrialResult::no_gpu || result == TrialResult::failed; }
};

}  // namespace gpuprep
