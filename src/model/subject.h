#pragma once

#include <optional>
#include <string>

namespace gpuprep {

/// What the doctor examines in the place of this system. At most one is set.
struct Subject {
  std::optional<std::string> root{};
  std::optional<std::string> image{};
  std::optional<std::string> lock{};
};

}  // namespace gpuprep
