#include "fix/path_files.h"

#include "base/json.h"
#include "fix/tree.h"
#include "fs/real.h"
#include "python/path_fix.h"

namespace gpuprep {
namespace {

constexpr unsigned char module_bytes[] = {
#include "fix_module.inc"
};

/// Every start of Python compiles this line, so it is short, and imports nothing until one of the modules is wanted.
std::string startup_line(const PathFix& fix) {
  Strings modules;
  for (const FixEntry& entry : fix.entries) append(modules, entry.modules);
  return formatted(
      "import sys; sys.meta_path.insert(0, type('{}', (), {{'find_spec': lambda name, path=None, target=None: "
      "__import__('{}').find_spec(name, path, target) if name in {} else None}}))\n",
      PathFix::finder, PathFix::module, trim(dump(modules, false)));
}

}  // namespace

Strings path_fix_files(const PathFix& fix) { return {fix.directory(), fix.site + "/" + PathFix::startup_file}; }

Result<void> write_path_fix(const PathFix& fix, const std::string& root) {
  const std::string directory = fix.directory();
  const std::string startup_file = path_fix_files(fix).back();
  return changing_files([&] {
    // The line that needs the directory goes first, and comes last.
    disk::remove(startup_file);
    disk::remove_all(directory);
    if (fix.entries.empty()) return;
    disk::create_directory(directory);
    write_whole(directory + "/__init__.py", {reinterpret_cast<const char*>(module_bytes), sizeof module_bytes});
    write_whole(directory + "/fix.json", path_fix_text(real_filesystem(), fix, root));
    for (const FixEntry& entry : fix.entries) {
      for (const Symlink& link : entry.toolchain) {
        const std::string path = formatted("{}/{}/{}", directory, entry.name, link.name);
        disk::create_directories(paths::parent(path));
        disk::create_symlink(movable_path(link.target, paths::parent(path), root), path);
      }
    }
    write_whole(directory + "/startup", startup_line(fix));
    disk::rename(directory + "/startup", startup_file);
  });
}

}  // namespace gpuprep
