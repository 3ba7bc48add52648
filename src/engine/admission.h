#pragma once

#include "model/report.h"

namespace gpuprep {

/// Whether a program may start.
struct Admission {
  std::optional<std::string> refusal{};
  Strings notices{};  ///< What the user must hear if it starts all the same.
};

/// The backend's policy. `only_a_guess` says that the report's frameworks may not be the program's.
Admission admit(const Report& report, bool only_a_guess);
/// Whether the admission must wait for the framework's own word.
bool needs_trial(const Observed& framework, const Report& report, const Admission& admission);
/// Whether a finding warns that a trial refuted the prediction, or gave no answer.
bool is_about_a_trial(const Finding& finding, const Report& report);

}  // namespace gpuprep
