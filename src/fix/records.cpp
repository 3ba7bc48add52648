#include "fix/records.h"

#include "fix/files.h"
#include "fs/real.h"

namespace gpuprep {
namespace {

/// Alternatives with "|" are taken to allow any version.
RecordedNeed conda_need(const CondaDependency& dependency) {
  RecordedNeed need{{dependency.name}, dependency.build};
  if (dependency.versions == "*" || contains(dependency.versions, "|")) return need;
  for (const std::string& bound : words(dependency.versions, ","))
    need.requirement.specifiers.push_back(bound.find_first_of("<>=!~") == 0 ? bound : "==" + bound);
  return need;
}

}  // namespace

std::optional<InstalledRecord> InstalledRecord::with_list(const std::string& path) {
  const auto found = distribution_at(path.ends_with(".dist-info/RECORD") ? paths::parent(path) : path);
  if (!found || list_path(*found) != path) return std::nullopt;
  return InstalledRecord{*found, path};
}

bool InstalledRecord::meets(const RecordedNeed& need) const {
  return name == need.requirement.name && need.requirement.allows(version) &&
         (need.build.empty() || matches(need.build, build));
}

std::optional<Strings> InstalledRecord::files(const Locate& locate) const {
  const std::string base = paths::parent(paths::parent(list));
  Strings listed;
  const auto add = [&](std::string_view path, std::optional<uint64_t> /*size_bytes*/ = std::nullopt) {
    listed.push_back(placed_in(base, std::string(path)));
  };
  const auto parsed = real_filesystem().open_parts(locate(list)).and_then([&](const PartReader& read) {
    return conda ? parse_conda_record(read, {.on_file = add}) : parse_record(read, add);
  });
  if (!parsed) return std::nullopt;
  add_once(listed, list);
  return listed;
}

std::vector<RecordedNeed> InstalledRecord::needs(const WheelPlatform& platform, const Locate& locate) const {
  std::vector<RecordedNeed> found;
  const auto read = real_filesystem().open_parts(locate(conda ? record : record + "/METADATA"));
  if (!read) return found;
  if (conda) {
    for (const CondaDependency& dependency : parse_conda_dependencies(*read)) found.push_back(conda_need(dependency));
    return found;
  }
  const WheelMetadata metadata = parse_metadata(*read);
  for (const Requirement& requirement : metadata.requirements) {
    if (requirement.applies(platform)) {
      found.push_back({requirement});
      continue;
    }
    for (const std::string& extra : metadata.extras) {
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
