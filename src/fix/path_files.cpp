#include "fix/path_files.h"

#include <unistd.h>

#include "base/json.h"
#include "fix/files.h"
#include "fs/real.h"
#include "python/path_fix.h"

namespace gpuprep {
namespace {

constexpr unsigned char module_bytes[] = {
#include "fix_module.inc"
};

/// The module has the names written into it, so that a start of Python need not read fix.json.
std::string module_text(const PathFix& fix) {
  Strings modules;
  for (const FixEntry& entry : fix.entries) append(modules, entry.modules);
  return replace_all({reinterpret_cast<const char*>(module_bytes), sizeof module_bytes}, "[\"MODULES\"]",
                     trim(dump(modules, false)));
}

std::string startup_line(const PathFix& fix) {
  return fix.startup_file == PathFix::start_file ? formatted("{}:install\n", PathFix::module)
                                                 : formatted("import {0}; {0}.install()\n", PathFix::module);
}

/// The files that an earlier fix has written, the one that starts it first.
Strings present_files(const PathFix& fix) {
  Strings found{fix.site + "/" + PathFix::pth_file, fix.site + "/" + PathFix::start_file,
                fix.directory() + "/__init__.py", fix.directory() + "/fix.json"};
  std::erase_if(found, [](const std::string& path) { return !real_filesystem().exists(path); });
  std::ignore = changing_files([&] {
    walk_below(fix.directory(), [&](const std::string& path, const struct stat& status) {
      if (S_ISLNK(status.st_mode) && matches("/*/cuda/*", path.substr(fix.directory().size()))) found.push_back(path);
    });
  });
  return found;
}

}  // namespace

std::vector<FixFile> path_fix_files(const PathFix& fix, const std::string& root) {
  const Filesystem& files = real_filesystem();
  std::vector<FixFile> wanted;
  for (const FixEntry& entry : fix.entries) {
    for (const Symlink& link : entry.toolchain) {
      const std::string path = formatted("{}/{}/{}", fix.directory(), entry.name, link.name);
      wanted.push_back({path, std::nullopt, movable_path(link.target, paths::parent(path), root)});
    }
  }
  if (!fix.entries.empty()) {
    wanted.push_back({fix.directory() + "/fix.json", path_fix_text(files, fix, root)});
    wanted.push_back({fix.directory() + "/__init__.py", module_text(fix)});
    // The start-up file is written last and removed first, since it imports from the directory.
    wanted.push_back({fix.site + "/" + fix.startup_file, startup_line(fix)});
  }
  std::vector<FixFile> changes;
  for (const std::string& path : present_files(fix)) {
    if (std::none_of(wanted.begin(), wanted.end(), [&](const FixFile& file) { return file.path == path; }))
      changes.push_back({path});
  }
  std::copy_if(wanted.begin(), wanted.end(), std::back_inserter(changes), [&](const FixFile& file) {
    return file.link ? files.link_target(file.path) != file.link : files.read(file.path).value_or("") != file.text;
  });
  return changes;
}

void write_fix_files(const std::vector<FixFile>& files, const std::string& site) {
  const Ownership owner = Ownership::of_directory(site);
  const std::string bytecode = PathFix{site}.directory() + "/__pycache__";
  for (const std::string& name : real_filesystem().names_in(bytecode)) {
    if (matches("__init__.*.pyc", name)) disk::remove(bytecode + "/" + name);
  }
  rmdir(bytecode.c_str());
  for (const FixFile& file : files) {
    if (!file.text && !file.link) {
      disk::remove(file.path);
      for (std::string above = paths::parent(file.path); above != site && rmdir(above.c_str()) == 0;)
        above = paths::parent(above);
      continue;
    }
    disk::create_directories(paths::parent(file.path));
    for (std::string above = paths::parent(file.path); above != site; above = paths::parent(above))
      owner.extend_to(above);
    if (file.text) {
      write_whole(file.path, *file.text);
    } else {
      disk::remove(draft_of(file.path));
      disk::create_symlink(*file.link, draft_of(file.path));
      disk::rename(draft_of(file.path), file.path);
    }
    owner.extend_to(file.path);
  }
}

void compile_fix(const PathFix& fix, const std::string& python, const Environment& environment, const Spawn& spawn) {
  if (fix.entries.empty()) return;
  // If this fails, Python only starts a little more slowly.
  const auto child = spawn({python, "-I", "-S", "-B", "-m", "py_compile", fix.directory() + "/__init__.py"},
                           environment, time_allowed(environment, std::chrono::seconds(20)));
  if (child) (*child)("");
  std::ignore = changing_files([&] {
    const Ownership owner = Ownership::of_directory(fix.site);
    const std::string bytecode = fix.directory() + "/__pycache__";
    owner.extend_to(bytecode);
    for (const std::string& name : real_filesystem().names_in(bytecode)) owner.extend_to(bytecode + "/" + name);
  });
}

}  // namespace gpuprep
