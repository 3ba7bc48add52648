#include "model/report.h"

namespace gpuprep {

std::string_view name_of(Basis basis) {
  return std::array<std::string_view, 3>{"tested", "untested", "trial"}.at(static_cast<size_t>(basis));
}

std::string_view name_of(Verdict verdict) {
  return std::array<std::string_view, 4>{"gpu", "cpu", "fails", "unknown"}.at(static_cast<size_t>(verdict));
}

const Outcome& Report::outcome_of(const Component& component) const {
  const std::vector<const Observed*> components = all();
  const auto found = std::find_if(components.begin(), components.end(), [&](const Observed* one) {
    return one->name == component.name && one->path == component.path;
  });
  return outcomes.at(static_cast<size_t>(found - components.begin()));
}

}  // namespace gpuprep
