#include "advice/project_steps.h"

#include "advice/manifest.h"

namespace gpuprep {
namespace {

std::string toml_string(const std::string& text) {
  return SavedJson(text).dump(-1, ' ', false, SavedJson::error_handler_t::replace);
}

std::string with_marker(const Requirement& requirement) {
  return requirement.str() + (requirement.marker.empty() ? "" : "; " + requirement.marker);
}

class ProjectEditor {
 public:
  ProjectEditor(const Remedy::Install& install, const InstalledWheels& installed, const Knowledge& knowledge,
                const Filesystem& files)
      : install_(install),
        installed_(installed),
        knowledge_(knowledge),
        manifest_(install.manager, files),
        is_uv_(install.manager.installer == Installer::uv),
        index_url_(trim(install.index, "/")),
        requirements_(parse_each(install.requirements)),
        section_(common_section()) {
    for (Requirement& one : requirements_) keep_what_is_declared(one);
  }

  Remedies steps() const {
    for (const Requirement& one : requirements_) {
      if (has_conflicting_source(one)) return by_hand(formatted("chooses the source of {} itself", one.name));
      if (!manifest_.survives_add(one.name, installed_.platform))
        return by_hand(formatted("has conditions on {} that `poetry add` would drop", one.name));
    }
    if (install_.index.empty()) return {{add(requirements_)}};
    return is_uv_ ? uv_steps() : poetry_steps();
  }

 private:
  bool holds_here(const std::string& marker) const {
    return Requirement{"", {}, {}, marker}.applies(installed_.platform);
  }

  std::vector<Declaration> declared_here(const std::string& package) const {
    std::vector<Declaration> found = manifest_.declarations(package);
    std::erase_if(found, [&](const Declaration& one) { return !holds_here(one.requirement.marker); });
    return found;
  }

  /// One command writes to one section: the one that declares the packages, or else the main dependencies.
  Strings common_section() const {
    std::vector<Strings> sections;
    for (const Requirement& one : requirements_) {
      for (const Declaration& declared : declared_here(one.name)) add_once(sections, declared.section);
    }
    return sections.size() == 1 ? sections.front() : Strings();
  }

  /// uv finds the entry to change by its marker, and Poetry replaces the whole entry.
  void keep_what_is_declared(Requirement& requirement) const {
    const std::vector<Release>& releases = knowledge_.releases.of(requirement.name).releases;
    for (const Declaration& declared : declared_here(requirement.name)) {
      if (declared.section != section_) continue;
      requirement.marker = declared.requirement.marker;
      for (const std::string& extra : declared.requirement.extras) {
        const auto selects_build = [&](const Release& release) { return has(release.extras, extra); };
        if (requirement.extras.empty() || std::none_of(releases.begin(), releases.end(), selects_build))
          add_once(requirement.extras, extra);
      }
      return;
    }
  }

  bool has_conflicting_source(const Requirement& requirement) const {
    const bool indexed = has(install_.indexed, requirement.name);
    const std::vector<PackageSource> sources = manifest_.sources(requirement.name);
    const InstalledWheel* wheel = installed_.find(requirement.name);
    // `uv add` leaves a source as it is, and the installed version is known to be there.
    if (is_uv_ && !indexed && wheel != nullptr && requirement.allows(wheel->version())) return false;
    bool any_here = false;
    for (const PackageSource& source : sources) {
      if (!holds_here(source.marker)) continue;
      if (!indexed || source.index_url != index_url_) return true;
      any_here = true;
    }
    // No command adds to a list of sources for other platforms.
    return indexed && !sources.empty() && !any_here;
  }

  Remedies by_hand(const std::string& reason) const {
    const std::string from = install_.index.empty()
                                 ? " from the default index"
                                 : formatted(", with {} from {}", listing(install_.indexed), install_.index);
    return {manual(formatted("edit {}, which {}: require {}{}", install_.manager.project, reason,
                             listing(install_.requirements, 20), from))};
  }

  Remedy::Install add(const std::vector<Requirement>& requirements) const {
    Remedy::Install step = install_;
    step.section = section_;
    step.requirements.clear();
    for (const Requirement& one : requirements) step.requirements.push_back(with_marker(one));
    return step;
  }

  /// The name that the project has for the index, or else a free one made of the first package and the URL's last part.
  std::string index_name() const {
    const auto known = manifest_.indexes();
    for (const auto& [name, url] : known) {
      if (url == index_url_) return name;
    }
    const std::string stem = install_.indexed.front() + "-" + paths::name(index_url_);
    std::string name = stem;
    for (int number = 2; known.contains(name); ++number) name = formatted("{}-{}", stem, number);
    return name;
  }

  /// `uv add --index` puts the index first for every package, and replaces a package's sources. uv has no command that
  /// writes `explicit = true`, so the tables that its manual shows are appended to the file.
  Remedies uv_steps() const {
    const std::string name = index_name();
    Strings lines;
    if (!manifest_.indexes().contains(name)) {
      lines = {"", "[[tool.uv.index]]", "name = " + toml_string(name), "url = " + toml_string(install_.index),
               "explicit = true"};
    }
    for (const Requirement& one : requirements_) {
      if (!has(install_.indexed, one.name) || !manifest_.sources(one.name).empty()) continue;
      append(lines, {"", formatted("[tool.uv.sources.{}]", one.name), "index = " + toml_string(name)});
      if (!one.marker.empty()) lines.push_back("marker = " + toml_string(one.marker));
    }
    if (lines.empty()) return {{add(requirements_)}};
    if (!manifest_.can_append(lines)) return by_hand("has its indexes or sources in an inline table");
    Strings appending{"sh", "-c", R"(printf "%s\n" "$@" >>"$0")", install_.manager.project};
    append(appending, lines);
    return {{Remedy::Command{index_probe()}}, {Remedy::Command{appending, true}}, {add(requirements_)}};
  }

  /// A pasted command stops here if the index is out of reach, before the manifest has been made to depend on it.
  Strings index_probe() const {
    const auto first = std::find_if(requirements_.begin(), requirements_.end(),
                                    [&](const Requirement& one) { return has(install_.indexed, one.name); });
    Strings words{"uv", "pip", "install", "--python", install_.manager.environment, "-q", "--dry-run", "--no-deps"};
    append(words, {"--find-links", install_.page_of(first->name), first->str()});
    return words;
  }

  /// `--source` holds for every package of one `poetry add`, so the other packages get a command of their own.
  Remedies poetry_steps() const {
    const std::string name = index_name();
    Remedies steps;
    if (!manifest_.indexes().contains(name)) {
      steps.push_back({Remedy::Command{{"poetry", "-C", paths::parent(install_.manager.project), "source", "add",
                                        "--priority", "explicit", name, install_.index},
                                       true}});
    }
    std::vector<Requirement> indexed;
    std::vector<Requirement> others;
    for (const Requirement& one : requirements_) (has(install_.indexed, one.name) ? indexed : others).push_back(one);
    Remedy::Install from_index = add(indexed);
    from_index.source = name;
    steps.push_back({from_index});
    if (others.empty()) return steps;
    Remedy::Install from_default = add(others);
    from_default.index.clear();
    from_default.indexed.clear();
    steps.push_back({from_default});
    return steps;
  }

  const Remedy::Install& install_;
  const InstalledWheels& installed_;
  const Knowledge& knowledge_;
  Manifest manifest_;
  bool is_uv_;
  std::string index_url_;
  std::vector<Requirement> requirements_;
  Strings section_;
};

/// The table that declares a platform's virtual packages: its entry in `platforms`, or `[system-requirements]`.
const SavedJson& pixi_platform(const Manifest& manifest, bool in_pyproject, const std::string& subdir) {
  const auto at = [&](Strings keys) -> const SavedJson& {
    if (in_pyproject) keys.insert(keys.begin(), {"tool", "pixi"});
    return manifest.at(keys);
  };
  for (const char* table : {"workspace", "project"}) {
    for (const SavedJson& entry : at({table, "platforms"})) {
      if (entry == subdir) break;
      if (string_at(entry, "platform") == subdir) return entry;
    }
  }
  return at({"system-requirements"});
}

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

Remedies add_to_project(const Remedy::Install& install, const InstalledWheels& installed, const Knowledge& knowledge,
                        const Filesystem& files) {
  return ProjectEditor(install, installed, knowledge, files).steps();
}

Remedies declare_cuda_to_pixi(const PackageManager& manager, int major, const std::optional<Version>& driver_cuda,
                              const std::string& cpu, const Filesystem& files) {
  const Manifest manifest(manager, files);
  const std::string subdir = cpu == "x86_64" ? "linux-64" : "linux-" + cpu;
  const SavedJson& platform = pixi_platform(manifest, manager.project.ends_with("/pyproject.toml"), subdir);
  const auto declared = Version::parse(virtual_package_version(platform, "cuda"));
  if (declared && declared->part(0) >= major && (!driver_cuda || *declared <= *driver_cuda)) return {};
  Strings words{manager.program, "workspace"};
  if (has_system_requirements_command(manager.environment, files)) {
    append(words, {"system-requirements", "add", "-m", manager.project, "cuda"});
  } else {
    append(words,
           {"platform", "edit", "-m", manager.project, pixi_platform_name(platform, subdir), "--no-install", "--cuda"});
  }
  words.push_back(std::to_string(major));
  return {{Remedy::Command{words, true}}};
}

}  // namespace gpuprep
