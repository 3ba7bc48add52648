// Sources: pixi's "Multi Environment" and manifest reference, and the `--help` of its commands.
#include "advice/pixi.h"

#include "python/distributions.h"

namespace gpuprep {
namespace {

/// Reads `key = "12"`, and the long forms `cuda = { driver = "12" }` and `libc = { version = "2.34" }`.
std::string virtual_package_version(const SavedJson& platform, const std::string& key) {
  const auto found = platform.find(key == "glibc" && platform.contains("libc") ? "libc" : key);
  if (found == platform.end()) return "";
  return found->is_string() ? found->get<std::string>() : string_at(*found, key == "cuda" ? "driver" : "version");
}

/// An unnamed platform is called after what it declares beyond the defaults, as in "linux-64-cuda-11-8".
/// Source: `synthesize_name_string` in pixi's crates/pixi_manifest/src/toml/platform.rs.
std::string pixi_platform_name(const SavedJson& platform, const std::string& subdir) {
  if (platform.contains("name")) return string_at(platform, "name");
  const std::array<std::pair<const char*, const char*>, 4> defaults{
      {{"cuda", ""}, {"archspec", ""}, {"glibc", "2.28"}, {"linux", "4.18"}}};
  std::string name = subdir;
  for (const auto& [key, usual] : defaults) {
    const std::string version = virtual_package_version(platform, key);
    if (!version.empty() && version != usual) name += formatted("-{}-{}", key, join(words(version, "._"), "-"));
  }
  return name;
}

/// pixi 0.71 replaced `workspace system-requirements` with `workspace platform edit`. pixi notes its version in each
/// environment that it installs.
bool has_system_requirements_command(const std::string& prefix, const Filesystem& files) {
  const SavedJson marker = SavedJson::parse(files.read(prefix + "/conda-meta/pixi").value_or(""), nullptr, false);
  const auto version = Version::parse(string_at(marker, "pixi_version"));
  return version && *version < Version{0, 71};
}

}  // namespace

PixiEnvironment::PixiEnvironment(const PackageManager& manager, const std::string& cpu, const Filesystem& files)
    : manager_(manager),
      files_(files),
      manifest_(manager, files),
      name_(paths::name(manager.environment)),
      subdir_(cpu == "x86_64" ? "linux-64" : "linux-" + cpu) {}

const SavedJson& PixiEnvironment::at(const std::string& feature, Strings keys) const {
  if (!feature.empty()) keys.insert(keys.begin(), {"feature", feature});
  if (manager_.project.ends_with("/pyproject.toml")) keys.insert(keys.begin(), {"tool", "pixi"});
  return manifest_.at(keys);
}

Strings PixiEnvironment::features_of(const std::string& environment) const {
  const SavedJson& entry = at("", {"environments", environment});
  const SavedJson& list = entry.is_array() ? entry : at("", {"environments", environment, "features"});
  Strings features;
  for (const SavedJson& item : list) {
    if (item.is_string()) features.push_back(item.get<std::string>());
  }
  return features;
}

bool PixiEnvironment::has_default_feature() const {
  const SavedJson& declined = at("", {"environments", name_, "no-default-feature"});
  return !declined.is_boolean() || !declined.get<bool>();
}

/// `table` is empty for the dependencies of all platforms, and otherwise names a target.
bool PixiEnvironment::declares(const std::string& feature, Strings table, const std::string& requirement) const {
  const bool conda = manager_.installer == Installer::conda;
  const std::string name = package_name(requirement.substr(0, requirement.find_first_of(" <>=![")));
  if (!conda && table.empty()) {
    // In pyproject.toml, an extra or a dependency group is a feature too.
    for (const Declaration& one : manifest_.declarations(name)) {
      if (feature == (one.section.empty() ? "" : one.section.back())) return true;
    }
  }
  table.emplace_back(conda ? "dependencies" : "pypi-dependencies");
  for (const auto& entry : at(feature, table).items()) {
    if (package_name(entry.key()) == name) return true;
  }
  return false;
}

/// pixi combines what all of an environment's features ask of a package, so a bound must replace the entry that is
/// there. Anything else goes into a feature that no other environment has.
std::string PixiEnvironment::feature_for(const Strings& requirements) const {
  const Strings features = features_of(name_);
  const auto is_in = [&](const std::string& feature, const std::string& requirement) {
    return declares(feature, {}, requirement) || declares(feature, {"target", subdir_}, requirement);
  };
  for (const std::string& requirement : requirements) {
    for (const std::string& feature : features) {
      if (is_in(feature, requirement)) return feature;
    }
    const bool has_bound = requirement.find_first_of("<>=") != std::string::npos;
    if (has_bound && has_default_feature() && is_in("", requirement)) return "";
  }
  Strings shared;
  for (const auto& other : at("", {"environments"}).items()) {
    if (other.key() != name_) append(shared, features_of(other.key()));
  }
  for (const std::string& feature : features) {
    if (!has(shared, feature)) return feature;
  }
  return features.empty() ? "" : features.front();
}

Remedy::Install PixiEnvironment::add(const Strings& requirements) const {
  Remedy::Install install{manager_, requirements};
  const std::string feature = feature_for(requirements);
  if (!feature.empty()) install.section = {"--feature", feature};
  // An entry for this platform would override one for all platforms.
  const auto is_targeted = [&](const std::string& one) { return declares(feature, {"target", subdir_}, one); };
  if (std::any_of(requirements.begin(), requirements.end(), is_targeted))
    append(install.section, {"--platform", subdir_});
  return install;
}

/// The table that declares a platform's virtual packages: its entry in `platforms`, or `[system-requirements]`.
const SavedJson& PixiEnvironment::platform() const {
  for (const char* table : {"workspace", "project"}) {
    for (const SavedJson& entry : at("", {table, "platforms"})) {
      if (entry == subdir_) break;
      if (string_at(entry, "platform") == subdir_) return entry;
    }
  }
  return at("", {"system-requirements"});
}

Remedies PixiEnvironment::declare_cuda(int major, const std::optional<Version>& driver_cuda,
                                       const Strings& requirements) const {
  std::optional<Version> declared;
  if (has_default_feature()) declared = Version::parse(virtual_package_version(platform(), "cuda"));
  // The highest version among an environment's features counts, and so that is the one to change.
  std::string declarer;
  for (const std::string& feature : features_of(name_)) {
    const auto own = Version::parse(virtual_package_version(at(feature, {"system-requirements"}), "cuda"));
    if (own <= declared) continue;
    declared = own;
    declarer = feature;
  }
  const bool is_too_new = declared && driver_cuda && *declared > *driver_cuda;
  if (declared && declared->part(0) >= major && !is_too_new) return {};
  Strings command{manager_.program, "workspace"};
  if (has_system_requirements_command(manager_.environment, files_)) {
    append(command, {"system-requirements", "add", "-m", manager_.project});
    const std::string feature = is_too_new ? declarer : feature_for(requirements);
    if (!feature.empty()) append(command, {"--feature", feature});
    command.emplace_back("cuda");
  } else {
    append(command, {"platform", "edit", "-m", manager_.project, pixi_platform_name(platform(), subdir_),
                     "--no-install", "--cuda"});
  }
  command.push_back(std::to_string(major));
  return {{Remedy::Command{command, true}}};
}

Remedies PixiEnvironment::install_edits() const {
  const SavedJson& environments = at("", {"environments"});
  if (name_ == "default" && environments.size() == environments.count("default")) return {};
  Strings command{manager_.program, "install", "-m", manager_.project, "-e", name_};
  if (!manager_.cuda.empty()) command.insert(command.begin(), {"env", "CONDA_OVERRIDE_CUDA=" + manager_.cuda});
  return {{Remedy::Command{command}}};
}

}  // namespace gpuprep
