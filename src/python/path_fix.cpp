#include "python/path_fix.h"

#include <filesystem>

#include "base/json.h"
#include "python/requirement.h"

namespace gpuprep {
namespace {

constexpr int path_fix_format = 1;

FixEntry read_fix_entry(const SavedJson& saved, const std::string& site, const Filesystem& files) {
  FixEntry entry;
  const FieldReader field{saved};
  field("name", entry.name);
  field("modules", entry.modules);
  field("after", entry.parent_module);
  field("variables", entry.toolchain_variables);
  const auto placed = [&](const SavedJson& path) {
    return (std::filesystem::path(site) / path.get<std::string>()).lexically_normal().string();
  };
  const auto checked = [&](const SavedJson& file) {
    std::string path = placed(file.at("path"));
    const auto status = files.status(path);
    if (entry.stale_file.empty() && (!status || file.at("size") != status->size_bytes)) entry.stale_file = path;
    return path;
  };
  for (const SavedJson& record : saved.at("records")) {
    if (!files.exists(entry.records.emplace_back(placed(record)))) entry.stale_file = entry.records.back();
  }
  for (const SavedJson& file : saved.at("preload")) entry.preload.push_back(checked(file));
  for (const SavedJson& file : saved.at("toolchain")) entry.toolchain.push_back({file.at("link"), checked(file), ""});
  return entry;
}

}  // namespace

const char* startup_file_of(const Python& python) {
  // From Python 3.18, a .pth file can no longer run code (PEP 829). A .start file works from 3.15, but it makes every
  // start import pkgutil, so it is used only where it must be.
  return WheelPlatform{"", {}, python.tag()}.python() >= Version{3, 18} ? PathFix::start_file : PathFix::pth_file;
}

PathFix read_path_fix(const Filesystem& files, const Python& python) {
  for (const std::string& site : python.sites()) {
    if (!files.exists(site + "/" + startup_file_of(python))) continue;
    PathFix fix{site, {}, startup_file_of(python)};
    try {
      const SavedJson saved = SavedJson::parse(files.read(fix.directory() + "/fix.json").value_or(""));
      if (saved.at("format") != path_fix_format) return fix;
      for (const SavedJson& entry : saved.at("packages")) fix.entries.push_back(read_fix_entry(entry, site, files));
    } catch (const std::exception&) {
      fix.entries.clear();
    }
    return fix;
  }
  return {};
}

std::string movable_path(const std::string& path, const std::string& directory, const std::string& root) {
  return path.starts_with(root + "/") ? std::filesystem::path(path).lexically_relative(directory).string() : path;
}

std::string path_fix_text(const Filesystem& files, const PathFix& fix, const std::string& root) {
  const auto sized = [&](const std::string& path) {
    return Json{{"path", movable_path(path, fix.site, root)},
                {"size", files.status(path).value_or(FileStatus()).size_bytes}};
  };
  Json packages = Json::array();
  for (const FixEntry& entry : fix.entries) {
    Json& saved = packages.emplace_back(Json{{"name", entry.name},
                                             {"modules", entry.modules},
                                             {"after", or_null(entry.parent_module)},
                                             {"records", Json::array()},
                                             {"preload", Json::array()},
                                             {"toolchain", Json::array()},
                                             {"variables", entry.toolchain_variables}});
    for (const std::string& record : entry.records) saved["records"].push_back(movable_path(record, fix.site, root));
    for (const std::string& path : entry.preload) saved["preload"].push_back(sized(path));
    for (const Symlink& link : entry.toolchain) saved["toolchain"].emplace_back(sized(link.target))["link"] = link.name;
  }
  return dump({{"format", path_fix_format}, {"packages", packages}}, true);
}

Strings journal_roots(const Filesystem& files, const Python& python) {
  Strings roots;
  for (const std::string& site : python.sites()) {
    for (const std::string& root : {python.root_of(site), site}) {
      const auto is_it = [&](const std::string& other) { return files.real_path(other) == files.real_path(root); };
      if (files.exists(root + "/" + journal_names::directory) && std::none_of(roots.begin(), roots.end(), is_it))
        roots.push_back(root);
    }
  }
  return roots;
}

std::string journal_root_for(const Filesystem& files, const Python& python, const std::string& site) {
  std::string root = python.root_of(site);
  if (files.exists(site + "/" + journal_names::directory)) return site;
  if (files.exists(root + "/" + journal_names::directory)) return root;
  const auto device = [&](const std::string& path) {
    return files.status(path).value_or(FileStatus()).identity.device;
  };
  return device(site) == device(root) ? root : site;
}

std::string unfinished_step(const Filesystem& files, const Python& python) {
  for (const std::string& root : journal_roots(files, python)) {
    const std::string directory = root + "/" + journal_names::directory;
    for (const std::string& step : files.names_in(directory)) {
      for (const char* state : {journal_names::started, journal_names::undoing}) {
        if (std::string path = formatted("{}/{}/{}", directory, step, state); files.exists(path)) return path;
      }
    }
  }
  return "";
}

}  // namespace gpuprep
