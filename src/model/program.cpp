#include "model/program.h"

namespace gpuprep {

const Package* Python::package(std::string_view name) const {
  const auto found = std::find_if(packages.begin(), packages.end(), [&](const Package& p) { return p.name == name; });
  return found == packages.end() ? nullptr : &*found;
}

}  // namespace gpuprep
