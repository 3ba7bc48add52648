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

}  // namespace gpuprep
