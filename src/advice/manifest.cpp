// Sources: the pyproject.toml and "Dependency Groups" specifications, uv's "Managing dependencies", and
// console/commands/add.py in Poetry 2.5.
#include "advice/manifest.h"

#include "knowledge/toml_json.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

/// The items of a list, or else the value itself.
std::vector<const SavedJson*> one_or_many(const SavedJson& value) {
  if (!value.is_array()) return {&value};
  std::vector<const SavedJson*> items;
  for (const SavedJson& item : value) items.push_back(&item);
  return items;
}

Strings keys_of(const SavedJson& table) {
  Strings keys;
  if (!table.is_object()) return keys;
  for (const auto& entry : table.items()) keys.push_back(entry.key());
  return keys;
}

Strings strings_in(const SavedJson& list) {
  Strings texts;
  for (const SavedJson* item : one_or_many(list)) {
    if (item->is_string()) texts.push_back(item->get<std::string>());
  }
  return texts;
}

/// Poetry has `platform` as a short form of a marker.
std::string poetry_marker(const SavedJson& entry) {
  const std::string platform = string_at(entry, "platform");
  return platform.empty() ? string_at(entry, "markers") : "sys_platform == '" + platform + "'";
}

/// Reads a range of Pythons as PEP 440 or Poetry writes it, such as ">=3.10", "^3.9" or "~3.10 || 3.12.*".
std::vector<Requirement> python_ranges(const std::string& text) {
  Strings ranges;
  for (const std::string& alternative : words(text, "|")) {
    Strings specifiers;
    std::string comparison;
    for (const std::string& word : words(alternative, ", ")) {
      const size_t digit = std::min(word.find_first_of("0123456789"), word.size());
      comparison += word.substr(0, digit);
      const auto version = Version::parse(word.substr(digit));
      if (!version) continue;
      if (comparison == "^") {
        specifiers.push_back(formatted(">={},=={}.*", version->str(), version->part(0)));
      } else if (comparison == "~" || comparison.empty()) {
        const Version series = version->size() > 1 ? version->release() : *version;
        specifiers.push_back(formatted(">={},=={}.*", version->str(), series.str()));
      } else {
        specifiers.push_back(comparison + word.substr(digit));
      }
      comparison.clear();
    }
    ranges.push_back("python" + join(specifiers, ","));
  }
  return parse_each(ranges);
}

std::optional<Version> first_allowed(const std::vector<Requirement>& ranges, const Version& series) {
  constexpr int last_patch = 30;
  for (int patch = 0; patch <= last_patch; ++patch) {
    const Version version{series.part(0), series.part(1), patch};
    const auto allows = [&](const Requirement& range) { return range.allows(version.str()); };
    if (std::any_of(ranges.begin(), ranges.end(), allows)) return version;
  }
  return std::nullopt;
}

}  // namespace

Manifest::Manifest(const PackageManager& manager, const Filesystem& files)
    : installer_(manager.installer),
      text_(files.read(manager.project).value_or("")),
      document_(toml_as_json(text_).value_or(SavedJson())) {}

std::vector<Declaration> Manifest::standard_declarations(const std::string& package) const {
  std::vector<Declaration> found;
  const auto search = [&](const Strings& keys, const Strings& section) {
    for (const Requirement& one : parse_each(strings_in(at(keys)))) {
      if (one.name == package) found.push_back({one, section});
    }
  };
  search({"project", "dependencies"}, {});
  for (const std::string& extra : keys_of(at({"project", "optional-dependencies"})))
    search({"project", "optional-dependencies", extra}, {"--optional", extra});
  for (const std::string& group : keys_of(at({"dependency-groups"})))
    search({"dependency-groups", group}, {"--group", group});
  return found;
}

std::vector<std::pair<Strings, const SavedJson*>> Manifest::poetry_entries(const std::string& package) const {
  std::vector<std::pair<Strings, const SavedJson*>> found;
  if (installer_ != Installer::poetry) return found;
  const auto search = [&](const SavedJson& table, const Strings& section) {
    for (const std::string& key : keys_of(table)) {
      if (package_name(key) == package) found.emplace_back(section, &table[key]);
    }
  };
  search(at({"tool", "poetry", "dependencies"}), {});
  for (const std::string& group : keys_of(at({"tool", "poetry", "group"})))
    search(at({"tool", "poetry", "group", group, "dependencies"}), {"--group", group});
  return found;
}

std::vector<Declaration> Manifest::declarations(const std::string& package) const {
  std::vector<Declaration> found = standard_declarations(package);
  // Beside a standard declaration, Poetry's tables only add details such as the source.
  if (!found.empty()) return found;
  for (const auto& [section, value] : poetry_entries(package)) {
    for (const SavedJson* entry : one_or_many(*value)) {
      const Strings extras = entry->contains("extras") ? strings_in((*entry)["extras"]) : Strings();
      found.push_back({{package, extras, {}, poetry_marker(*entry)}, section});
    }
  }
  return found;
}

std::vector<PackageSource> Manifest::sources(const std::string& package) const {
  std::map<std::string, std::string> urls = indexes();
  std::vector<PackageSource> found;
  for (const Declaration& one : standard_declarations(package)) {
    if (!one.requirement.url.empty()) found.push_back({"", one.requirement.marker});
  }
  for (const auto& [section, value] : poetry_entries(package)) {
    for (const SavedJson* entry : one_or_many(*value)) {
      if (entry->contains("source") || entry->contains("git") || entry->contains("path") || entry->contains("url"))
        found.push_back({urls[string_at(*entry, "source")], poetry_marker(*entry)});
    }
  }
  if (installer_ != Installer::uv) return found;
  const SavedJson& table = at({"tool", "uv", "sources"});
  for (const std::string& key : keys_of(table)) {
    if (package_name(key) != package) continue;
    for (const SavedJson* entry : one_or_many(table[key]))
      found.push_back({urls[string_at(*entry, "index")], string_at(*entry, "marker")});
  }
  return found;
}

bool Manifest::survives_add(const std::string& package, const WheelPlatform& platform) const {
  if (installer_ != Installer::poetry) return true;
  // `poetry add` replaces the section's first entry of that name, whatever its marker, with what it is given.
  std::vector<Strings> sections;
  for (const Declaration& one : declarations(package)) {
    if (has(sections, one.section) || !one.requirement.applies(platform)) return false;
    sections.push_back(one.section);
  }
  // Beside a standard declaration, it writes only the source into Poetry's own table.
  const Strings passed_on =
      standard_declarations(package).empty() ? Strings{"version", "extras", "markers", "source"} : Strings{"source"};
  const auto is_passed_on = [&](const std::string& key) { return has(passed_on, key); };
  const auto entries = poetry_entries(package);
  return std::all_of(entries.begin(), entries.end(), [&](const auto& entry) {
    const Strings keys = keys_of(*entry.second);
    return !entry.second->is_array() && std::all_of(keys.begin(), keys.end(), is_passed_on);
  });
}

std::vector<Version> Manifest::pythons_for(const std::string& package, const WheelPlatform& platform) const {
  if (installer_ != Installer::uv && installer_ != Installer::poetry) return {};
  // Poetry locks for its own entry, where a project has both.
  std::string text = installer_ == Installer::poetry ? string_at(at({"tool", "poetry", "dependencies"}), "python") : "";
  if (text.empty()) text = string_at(at({"project"}), "requires-python");
  const std::vector<Requirement> ranges = python_ranges(text);
  std::vector<Declaration> declared = declarations(package);
  std::erase_if(declared, [&](const Declaration& one) { return !one.requirement.applies(platform); });
  constexpr int last_minor = 30;
  std::vector<Version> pythons;
  for (int minor = 6; minor <= last_minor; ++minor) {
    const WheelPlatform there{platform.cpu, platform.glibc, formatted("3{}", minor)};
    const auto applies = [&](const Declaration& one) { return one.requirement.applies(there); };
    const auto first = first_allowed(ranges, {3, minor});
    if (first && (declared.empty() || std::any_of(declared.begin(), declared.end(), applies)))
      pythons.push_back(*first);
  }
  // Poetry refuses a release that asks for "<4" in a project that has no upper bound.
  if (!pythons.empty() && pythons.back().part(1) == last_minor && first_allowed(ranges, {4, 0}))
    pythons.push_back({4, 0, 0});
  return pythons;
}

Strings Manifest::unmet_python_bounds(const std::string& package, const std::string& requires_python,
                                      const WheelPlatform& platform) const {
  const auto range = Requirement::parse("python" + requires_python);
  if (!range) return {};
  const std::vector<Version> pythons = pythons_for(package, platform);
  Strings unmet;
  for (const std::string& bound : range->specifiers) {
    // uv heeds only the lower bound.
    if (installer_ == Installer::uv && !bound.starts_with('>')) continue;
    const Requirement one{"python", {}, {bound}};
    if (!std::all_of(pythons.begin(), pythons.end(), [&](const Version& python) { return one.allows(python.str()); }))
      unmet.push_back(bound);
  }
  return unmet;
}

std::map<std::string, std::string> Manifest::indexes() const {
  std::map<std::string, std::string> urls;
  const Strings keys =
      installer_ == Installer::uv ? Strings{"tool", "uv", "index"} : Strings{"tool", "poetry", "source"};
  for (const SavedJson* index : one_or_many(at(keys))) {
    const std::string name = string_at(*index, "name");
    if (!name.empty()) urls[name] = trim(string_at(*index, "url"), "/");
  }
  return urls;
}

bool Manifest::can_append(const Strings& lines) const {
  return toml_as_json(text_ + join(lines, "\n") + "\n").has_value();
}

}  // namespace gpuprep
