#include "model/package.h"

namespace gpuprep {

std::optional<Architecture> Architecture::parse(std::string_view name) {
  const auto number = Version::parse(text_after(name, "_").value_or(""));
  if (!number || !(name.starts_with("sm_") || name.starts_with("compute_"))) return std::nullopt;
  const char suffix = name.back() == 'a' || name.back() == 'f' ? name.back() : '\0';
  return Architecture{{number->part(0) / 10, number->part(0) % 10}, name.starts_with("compute_"), suffix};
}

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
