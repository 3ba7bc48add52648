#include "advice/project_steps.h"

#include "knowledge/words.h"

#include "advice/manifest.h"

namespace gpuprep {
namespace {

std::string toml_string(const std::string& text) {
  return SavedJson(text).dump(-1, ' ', false, SavedJson::error_handler_t::replace);
}

std::string with_marker(const Requirement& requirement) {
  return requirement.str() + (requirement.marker.empty() ? "" : "; " + requirement.marker);
}

/// Turns ">=3.11" into "python_version >= '3.11'".
std::string python_marker(const std::string& specifier) {
  const size_t digit = specifier.find_first_of("0123456789");
  const std::string comparison = specifier.substr(0, digit);
  const std::string version = specifier.substr(digit);
  const bool by_minor = (comparison == ">=" || comparison == "<") && words(version, ".").size() <= 2;
  return formatted("{} {} '{}'", by_minor ? "python_version" : "python_full_version", comparison, version);
}

class ProjectEditor {
 public:
  ProjectEditor(const Remedy::Install& install, const Strings& replaced, const InstalledWheels& installed,
                const Knowledge& knowledge, const Filesystem& files)
      : install_(install),
        replaced_(replaced),
        installed_(installed),
        knowledge_(knowledge),
        manifest_(install.manager, files),
        is_uv_(install.manager.installer == Installer::uv),
        index_url_(trim(install.index, "/")),
        requirements_(parse_each(install.requirements)),
        section_(common_section()) {
    for (Requirement& one : requirements_) {
      keep_what_is_declared(one);
      limit_to_its_pythons(one);
    }
  }

  Remedies steps() const {
    for (const Requirement& one : requirements_) {
      if (has_conflicting_source(one)) return by_hand(say::project::chooses_source(one.name));
      if (!manifest_.survives_add(one.name, installed_.platform))
        return by_hand(say::project::has_conditions(one.name));
      if (contradicts_kept_entry(one)) return by_hand(say::project::allows_pythons(one.name));
    }
    Remedies all = additions();
    if (all.empty() || !std::holds_alternative<Remedy::Manual>(all.front().action)) append(all, removals());
    return all;
  }

 private:
  Remedies additions() const {
    if (requirements_.empty()) return {};
    if (install_.index.empty()) return {{add(requirements_)}};
    return is_uv_ ? uv_steps() : poetry_steps();
  }

  Strings replaced_in(const Strings& section) const {
    Strings names;
    for (const std::string& name : replaced_) {
      for (const Declaration& declared : declared_here(name)) {
        if (declared.section == section) add_once(names, name);
      }
    }
    return names;
  }

  /// Another extra or group that offers a replaced build is the user's choice, so it stays as it is.
  Remedies removals() const {
    Remedies steps;
    const Strings from_main = replaced_in({});
    if (!from_main.empty()) steps.push_back({Remedy::Uninstall{install_.manager, from_main}});
    // `poetry remove` cannot edit an extra.
    if (section_.empty() || (!is_uv_ && section_.front() != "--group")) return steps;
    Strings from_section = replaced_in(section_);
    // Without a group, `poetry remove` has already taken the package out of every group.
    if (!is_uv_) std::erase_if(from_section, [&](const std::string& name) { return has(from_main, name); });
    if (from_section.empty()) return steps;
    const std::string directory = paths::parent(install_.manager.project);
    Strings command = is_uv_ ? Strings{"uv", "remove", "--project", directory, "--no-sync"}
                             : Strings{"poetry", "-C", directory, "remove", "--lock"};
    append(command, section_);
    append(command, from_section);
    steps.push_back({Remedy::Command{command, true}});
    return steps;
  }

  bool holds_here(const std::string& marker) const {
    return Requirement{"", {}, {}, marker}.applies(installed_.platform);
  }

  std::vector<Declaration> declared_here(const std::string& package) const {
    std::vector<Declaration> found = manifest_.declarations(package);
    std::erase_if(found, [&](const Declaration& one) { return !holds_here(one.requirement.marker); });
    return found;
  }

  /// One command writes to one section: the one that declares the packages, or else the group that declares those
  /// that they replace, or else the main dependencies.
  Strings common_section() const {
    std::vector<Strings> sections;
    for (const Requirement& one : requirements_) {
      for (const Declaration& declared : declared_here(one.name)) add_once(sections, declared.section);
    }
    if (!sections.empty()) return sections.size() == 1 ? sections.front() : Strings();
    for (const std::string& name : replaced_) {
      for (const Declaration& declared : declared_here(name)) add_once(sections, declared.section);
    }
    return sections.size() == 1 && has(sections.front(), "--group") ? sections.front() : Strings();
  }

  /// The tool refuses to pin a release for a Python that the release does not support.
  void limit_to_its_pythons(Requirement& requirement) const {
    const std::vector<Release>& releases = knowledge_.releases.of(requirement.name).releases;
    const auto row = std::find_if(releases.begin(), releases.end(),
                                  [&](const Release& release) { return release.version == requirement.pinned(); });
    if (row == releases.end()) return;
    Strings conditions;
    for (const std::string& bound : manifest_.unmet_python_bounds(requirement.name, row->python, installed_.platform))
      conditions.push_back(python_marker(bound));
    if (conditions.empty()) return;
    if (!requirement.marker.empty()) conditions.insert(conditions.begin(), "(" + requirement.marker + ")");
    requirement.marker = join(conditions, " and ");
  }

  /// `uv add` keeps an entry that has another marker, and both must then hold.
  bool contradicts_kept_entry(const Requirement& requirement) const {
    const auto version = requirement.pinned();
    if (!is_uv_ || !version) return false;
    for (const Declaration& declared : declared_here(requirement.name)) {
      if (declared.section == section_)
        return declared.requirement.marker != requirement.marker && !declared.requirement.allows(*version);
    }
    return false;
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

  Remedies by_hand(const Phrase& reason) const {
    const std::string& manifest = install_.manager.project;
    const std::string requirements = listing(install_.requirements, 20);
    if (install_.index.empty()) return {manual(say::project::edit(manifest, reason, requirements))};
    return {manual(
        say::project::edit_with_index(manifest, reason, requirements, listing(install_.indexed), install_.index))};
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
    if (!manifest_.can_append(lines)) return by_hand(say::project::inline_table());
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
  const Strings& replaced_;
  const InstalledWheels& installed_;
  const Knowledge& knowledge_;
  Manifest manifest_;
  bool is_uv_;
  std::string index_url_;
  std::vector<Requirement> requirements_;
  Strings section_;
};

}  // namespace

Remedies edit_project(const Remedy::Install& install, const Strings& replaced, const InstalledWheels& installed,
                      const Knowledge& knowledge, const Filesystem& files) {
  return ProjectEditor(install, replaced, installed, knowledge, files).steps();
}

}  // namespace gpuprep
