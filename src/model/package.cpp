#include "model/package.h"

#include "base/format.h"

namespace gpuprep {

std::string Architecture::str() const {
  return formatted("{}_{}{}{}", ptx ? "compute" : "sm", capability.part(0), capability.part(1),
                   std::string(suffix != 0 ? 1 : 0, suffix));
}

const Distribution* Python::package(std::string_view name, bool conda) const {
  const auto found = std::find_if(packages.begin(), packages.end(),
                                  [&](const Distribution& p) { return p.name == name && p.conda == conda; });
  return found == packages.end() ? nullptr : &*found;
}

}  // namespace gpuprep
