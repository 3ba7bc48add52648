#include "targets/process_start.h"

namespace gpuprep {
namespace {

/// Stands for the link directory while its content, and so its name, is still open. Nothing can exist there.
constexpr const char* planned_path = "/proc/self/links";

/// The files to load by full path, each after those that it needs.
Strings load_order(const Repair& repair, bool loads_all, const std::map<Soname, std::string>& usual_paths,
                   const Installation& installation) {
  const Knowledge& knowledge = installation.knowledge;
  ObjectCache& cache = installation.cache;
  Strings order;
  Strings begun;
  const std::function<void(const std::string&)> visit = [&](const std::string& path) {
    if (has(begun, path) || !cache.file(path).fits()) return;
    begun.push_back(path);
    for (const std::string& name : cache.file(path).elf->needed) {
      const Soname soname(name);
      const auto link = repair.libraries.find(soname);
      const auto usual = usual_paths.find(soname);
      const std::string beside = formatted("{}/{}", paths::parent(path), name);
      // An early load would settle on the system's C++ runtime, where the framework has a newer one of its own.
      const bool matters =
          knowledge.is_gpu_library(soname) || has(Strings{"libstdc++", "libgcc_s", "libz"}, soname.stem());
      if (link != repair.libraries.end()) {
        visit(link->second.target);
      } else if (matters && knowledge.needs_its_neighbours(Soname(path)) && cache.file(beside).fits()) {
        visit(beside);
      } else if (matters && usual != usual_paths.end()) {
        visit(usual->second);
      }
    }
    order.push_back(path);
  };
  for (const auto& [soname, link] : repair.libraries) {
    if (loads_all || repair.by_full_path.contains(soname)) visit(link.target);
  }
  return order;
}

}  // namespace

StartedProcess start_process(ProcessStart start, const Repair& repair, RepairRoute route,
                             const std::map<Soname, std::string>& usual_paths, const Installation& installation) {
  LinkDirectory directory{planned_path};
  for (const auto& [soname, link] : repair.libraries) directory.libraries.push_back(link);
  if (route == RepairRoute::links && !directory.libraries.empty()) {
    start.planned_directory = directory.path;
    start.planned_links = directory.libraries;
    start.library_path = directory.path + (start.library_path.empty() ? "" : ":" + start.library_path);
  }
  Loading loading(installation.cache, installation.knowledge, start);
  if (start.executable.empty()) return {std::move(loading), std::move(directory)};
  for (const std::string& path : load_order(repair, route == RepairRoute::full_paths, usual_paths, installation)) {
    // A file that does not load is left out. If the framework needs it, its own attempt shows the fault.
    const Loaded loaded = loading.attempt(path);
    if (loaded.ok() && !loaded.lookups.front().resident()) directory.preload.push_back(path);
  }
  if (!directory.preload.empty()) directory.preload_program = installation.files().real_path(start.executable);
  return {std::move(loading), std::move(directory)};
}

}  // namespace gpuprep
