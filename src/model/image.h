#pragma once

#include "base/environment.h"

namespace gpuprep {

/// How a container image starts its program.
struct ImageConfig {
  Environment variables;
  Strings entry_point{};
  Strings command{};
  std::string directory = "/";
  bool is_sif = false;  ///< Apptainer starts it, which binds the driver whatever NVIDIA's variables say.
};

}  // namespace gpuprep
