#include "loader/live.h"

#include <dlfcn.h>
#include <link.h>

namespace gpuprep {
namespace {

/// The loader's own list for a library with no search path: the program's DT_RPATH, LD_LIBRARY_PATH, then defaults.
/// The environment is no guide, since it may have been changed or overwritten since the start.
Strings loader_directories() {
  const std::unique_ptr<void, int (*)(void*)> library(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), dlclose);
  Dl_serinfo sizes{};
  if (!library || dlinfo(library.get(), RTLD_DI_SERINFOSIZE, &sizes) != 0) return {};
  std::vector<Dl_serinfo> buffer(sizes.dls_size / sizeof(Dl_serinfo) + 1, sizes);
  if (dlinfo(library.get(), RTLD_DI_SERINFO, buffer.data()) != 0) return {};
  Strings directories;
  const Dl_serpath* entries = buffer.front().dls_serpath;
  for (unsigned i = 0; i < sizes.dls_cnt; ++i) directories.emplace_back(entries[i].dls_name);
  return directories;
}

}  // namespace

Strings loaded_objects() {
  Strings objects;
  const auto note = [](dl_phdr_info* object, size_t, void* paths) {
    if (contains(object->dlpi_name, "/")) static_cast<Strings*>(paths)->emplace_back(object->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(note, &objects);
  return objects;
}

ProcessStart live_process(ObjectCache& cache) {
  ProcessStart start{.executable = cache.files().real_path("/proc/self/exe"), .resident = loaded_objects()};

  const std::string maps = cache.files().read("/proc/self/maps").value_or("");
  const size_t stack = maps.rfind(" [stack]\n");
  start.executable_stack = stack != std::string::npos && contains(maps.substr(maps.rfind('\n', stack) + 1, 64), " rwx");

  Strings directories = loader_directories();
  const LoaderModel bare(cache, {start.executable});
  for (Strings defaults = bare.default_directories(); !defaults.empty(); defaults.pop_back()) {
    if (!directories.empty() && directories.back() == defaults.back()) directories.pop_back();
  }
  for (const std::string& first : bare.program_rpath()) {
    if (!directories.empty() && directories.front() == first) directories.erase(directories.begin());
  }
  start.library_path = join(directories, ":");
  return start;
}

}  // namespace gpuprep
