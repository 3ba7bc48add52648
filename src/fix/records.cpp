// Sources: "Recording installed projects" in the Python packaging specifications, and conda's "Package match
// specifications".
#include "fix/records.h"

#include "base/json.h"
#include "fix/files.h"
#include "fs/real.h"
#include "python/distributions.h"
#include "python/file_list.h"

namespace gpuprep {
namespace {

constexpr std::string_view wheel_list_suffix = ".dist-info/RECORD";

/// From "NAME VERSIONS BUILD", of which the last two may be missing. Alternatives with "|" allow any version.
RecordedNeed conda_need(const std::string& spec) {
  const Strings parts = words(spec);
  RecordedNeed need{{package_name(parts.empty() ? "" : parts[0])}, parts.size() > 2 ? parts[2] : ""};
  if (parts.size() < 2 || parts[1] == "*" || contains(parts[1], "|")) return need;
  for (const std::string& bound : words(parts[1], ","))
    need.requirement.specifiers.push_back(bound.find_first_of("<>=!~") == 0 ? bound : "==" + bound);
  return need;
}

}  // namespace

std::optional<InstalledRecord> InstalledRecord::with_list(const std::string& path) {
  if (path.ends_with(wheel_list_suffix)) {
    const std::string stem = paths::name(path.substr(0, path.size() - wheel_list_suffix.size()));
    const size_t dash = stem.find('-');
    if (dash == std::string::npos) return std::nullopt;
    return InstalledRecord{path, package_name(stem.substr(0, dash)), false, stem.substr(dash + 1)};
  }
  if (!path.ends_with(".json") || !paths::parent(path).ends_with("/conda-meta")) return std::nullopt;
  Strings fields = split(disk::path(path).stem().string(), "-");  // NAME-VERSION-BUILD
  if (fields.size() < 3) return std::nullopt;
  InstalledRecord record{path, "", true, fields[fields.size() - 2], fields.back()};
  fields.resize(fields.size() - 2);
  record.name = package_name(join(fields, "-"));
  return record;
}

bool InstalledRecord::meets(const RecordedNeed& need) const {
  return name == need.requirement.name && need.requirement.allows(version) &&
         (need.build.empty() || matches(need.build, build));
}

std::optional<Strings> InstalledRecord::files(const Locate& locate) const {
  auto listed = real_filesystem().open_parts(locate(list)).and_then([&](const PartReader& read) {
    return read_listed_paths(read, conda);
  });
  if (!listed) return std::nullopt;
  const std::string base = paths::parent(paths::parent(list));
  for (std::string& path : *listed) path = placed_in(base, path);
  add_once(*listed, list);
  return *listed;
}

std::vector<RecordedNeed> InstalledRecord::needs(const WheelPlatform& platform, const Locate& locate) const {
  const std::string path = conda ? list : paths::parent(list) + "/METADATA";
  const std::string text = real_filesystem().read(locate(path), FileList::limit_bytes).value_or("");
  std::vector<RecordedNeed> found;
  if (conda) {
    const SavedJson record = SavedJson::parse(text, nullptr, false);
    if (!record.contains("depends")) return found;
    for (const SavedJson& spec : record["depends"]) {
      if (spec.is_string()) found.push_back(conda_need(spec));
    }
    return found;
  }
  Strings extras;
  for (const std::string& line : split(text.substr(0, text.find("\n\n")), "\n")) {
    if (line.starts_with("Provides-Extra:")) extras.push_back(package_name(trim(line.substr(line.find(':') + 1))));
  }
  for (const Requirement& requirement : parse_requirements(text)) {
    if (requirement.applies(platform)) {
      found.push_back({requirement});
      continue;
    }
    for (const std::string& extra : extras) {
      if (requirement.applies(platform, extra)) found.push_back({requirement, "", extra});
    }
  }
  return found;
}

InstalledRecords records_in(const Strings& sites) {
  Strings directories = sites;
  for (const std::string& site : sites) add_once(directories, prefix_of_site(site) + "/conda-meta");
  InstalledRecords records;
  for (const std::string& directory : directories) {
    for (const std::string& name : real_filesystem().names_in(directory)) {
      const std::string path = directory + "/" + name + (name.ends_with(".dist-info") ? "/RECORD" : "");
      // pip renames what it is about to uninstall to a name that starts with a tilde.
      if (auto record = InstalledRecord::with_list(path); record && !name.starts_with('~'))
        records.push_back(std::move(*record));
    }
  }
  return records;
}

InstalledRecords EnvironmentView::records(const Strings& sites) const {
  InstalledRecords found = records_in(sites);
  std::erase_if(found, [&](const InstalledRecord& record) { return locations_.contains(record.list); });
  for (const auto& [path, location] : locations_) {
    const auto record = location.empty() ? std::nullopt : InstalledRecord::with_list(path);
    if (record && (record->conda || has(sites, paths::parent(paths::parent(path))))) found.push_back(*record);
  }
  return found;
}

std::string prefix_of_site(const std::string& site) { return paths::parent(paths::parent(paths::parent(site))); }

}  // namespace gpuprep
