#include "model/component.h"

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

// Source: "GPU compilation" in the nvcc manual.
bool Architecture::runs_on(const Version& card) const {
  if (suffix == 'a') return capability == card;
  return card >= capability && ((ptx && suffix == 0) || card.part(0) == capability.part(0));
}

std::string Component::fill_in(std::string text) const {
  const std::string number = version.value_or("");
  text = replace_all(text, number.empty() ? "=={version}" : "{version}", number.substr(0, number.find('+')));
  text = replace_all(text, "{cuda}", code.cuda ? std::to_string(code.cuda->part(0)) : "*");
  text = replace_all(text, "{plugin}", loads.plugin);
  return replace_all(text, "{toolkit}", xla.toolkit);
}

std::optional<int> Distribution::cuda_major() const {
  if (conda || !name.starts_with("nvidia-") || stem() == name) return std::nullopt;
  return parse_integer<int>(std::string_view(name).substr(stem().size() + 3));
}

std::string Python::zipped_library() const {
  const auto found =
      std::find_if(path.begin(), path.end(), [](const std::string& entry) { return matches("*/python3*.zip", entry); });
  return found == path.end() ? "" : *found;
}

std::string Python::tag() const {
  return std::string(text_after(paths::name(zipped_library()), "python", ".").value_or(""));
}

bool Python::holds(const std::string& file) const {
  const auto inside = [&](const std::string& directory) { return file.starts_with(directory + "/"); };
  return std::any_of(path.begin(), path.end(), inside) || (installer == Installer::conda && inside(prefix));
}

Strings Python::sites() const {
  Strings found = path;
  std::erase_if(found, [](const std::string& entry) { return !entry.ends_with("-packages"); });
  return found;
}

bool Python::has_installed(const std::string& file) const {
  Strings places = sites();
  if (installer == Installer::conda) places.push_back(prefix);
  return std::any_of(places.begin(), places.end(), [&](const std::string& one) { return file.starts_with(one + "/"); });
}

std::string Python::root_of(const std::string& site) const {
  return (prefix != base_prefix || installer == Installer::conda) && site.starts_with(prefix + "/") ? prefix : site;
}

std::optional<Version> Python::numpy() const {
  const Distribution* found = package("numpy");
  return found != nullptr ? Version::parse(found->version) : std::nullopt;
}

const Distribution* Python::package(std::string_view name, bool conda) const {
  const auto found = std::find_if(packages.begin(), packages.end(),
                                  [&](const Distribution& p) { return p.name == name && p.conda == conda; });
  return found == packages.end() ? nullptr : &*found;
}

}  // namespace gpuprep
