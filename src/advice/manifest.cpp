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

}  // namespace

std::string string_at(const SavedJson& table, const std::string& key) {
  const auto found = table.find(key);
  return found != table.end() && found->is_string() ? found->get<std::string>() : "";
}

Manifest::Manifest(const PackageManager& manager, const Filesystem& files)
    : installer_(manager.installer),
      text_(files.read(manager.project).value_or("")),
      document_(toml_as_json(text_).value_or(SavedJson())) {}

const SavedJson& Manifest::at(const Strings& keys) const {
  static const SavedJson absent;
  const SavedJson* value = &document_;
  for (const std::string& key : keys) {
    const auto found = value->find(key);
    if (found == value->end()) return absent;
    value = &*found;
  }
  return *value;
}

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
