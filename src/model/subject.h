#pragma once

#include <optional>
#include <string>

namespace gpuprep {

/// What the doctor examines in the place of this system. At most one is set.
struct Subject {
  std::optional<std::string> root{};
  std::optional<std::string> image{};
  std::optional<std::string> lock{};

  int count() const { return int{root.has_value()} + int{image.has_value()} + int{lock.has_value()}; }
};

/// The machine to judge for in the place of this one: a saved report, or else a card and a driver.
struct OtherMachine {
  std::optional<std::string> report{};
  std::optional<std::string> gpu{};
  std::optional<std::string> driver{};

  bool is_named() const { return report || gpu || driver; }
};

}  // namespace gpuprep
