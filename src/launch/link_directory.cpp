#include "launch/link_directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "fs/real.h"
#include "remedy/repair.h"

namespace gpuprep {
namespace {

constexpr time_t seconds_a_day = 86400;
constexpr time_t days_kept = 60;

constexpr unsigned char preloader_bytes[] = {
#include "preloader.inc"
};

/// The regular files of a directory, by name.
std::map<std::string, std::string> directory_files(const LinkDirectory& directory) {
  if (directory.preload.empty()) return {};
  const std::string_view end{"\0", 1};
  return {{preloader_name, {reinterpret_cast<const char*>(preloader_bytes), sizeof preloader_bytes}},
          {"preload", directory.preload_program + std::string(end) + join(directory.preload, end) + std::string(end)}};
}

/// A real directory of this user's, in which nobody else can write: what it holds gets loaded into the user's programs.
bool is_private_directory(const std::string& path, struct stat& info) {
  return lstat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
         (info.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void make_directories(const std::string& path) {
  if (path.size() > 1 && mkdir(path.c_str(), S_IRWXU) != 0 && errno == ENOENT) {
    make_directories(paths::parent(path));
    mkdir(path.c_str(), S_IRWXU);
  }
}

/// Never follows a link.
void remove_tree(const std::string& path, int depth = 0) {
  if (unlink(path.c_str()) == 0 || real_filesystem().link_target(path) || depth > 8) return;
  for (const std::string& name : real_filesystem().names_in(path)) remove_tree(path + "/" + name, depth + 1);
  rmdir(path.c_str());
}

bool holds_exactly(const std::string& path, const LinkDirectory& directory) {
  struct stat info {};
  if (!is_private_directory(path, info)) return false;
  Strings expected;
  for (const Symlink& link : directory.links) {
    if (real_filesystem().link_target(path + "/" + link.name) != link.target) return false;
    add_once(expected, split(link.name, "/")[0]);
  }
  for (const auto& [name, content] : directory_files(directory)) {
    if (real_filesystem().read(path + "/" + name).value_or("") != content) return false;
    expected.push_back(name);
  }
  if (real_filesystem().names_in(path).size() != expected.size()) return false;
  if (std::time(nullptr) - info.st_mtime > seconds_a_day) utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return true;
}

Result<void> fill_directory(const std::string& path, const LinkDirectory& directory) {
  for (const Symlink& link : directory.links) {
    const std::string name = path + "/" + link.name;
    if (contains(link.name, "/")) make_directories(paths::parent(name));
    if (symlink(link.target.c_str(), name.c_str()) != 0) return fail_system("make a link in", paths::parent(path));
  }
  for (const auto& [name, content] : directory_files(directory)) {
    const Descriptor file(
        open((path + "/" + name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IXUSR));
    if (!file || !write_all(file.get(), content) || fsync(file.get()) != 0)
      return fail_system("write a file in", paths::parent(path));
  }
  return {};
}

void prune_root(const std::string& root) {
  for (const std::string& name : real_filesystem().names_in(root)) {
    const time_t days = name.starts_with("links-") ? days_kept : 1;
    struct stat info {};
    const bool ours = name.starts_with("links-") || name.starts_with("draft-");
    if (ours && lstat((root + "/" + name).c_str(), &info) == 0 &&
        std::time(nullptr) - info.st_mtime > days * seconds_a_day)
      remove_tree(root + "/" + name);
  }
}

Result<void> provide_under(const std::string& root, const LinkDirectory& directory, const std::string& name) {
  const std::string path = root + "/" + name;
  struct stat info {};
  if (!is_private_directory(root, info)) make_directories(root);
  if (lstat(root.c_str(), &info) != 0) return fail("cannot make {}", root);
  if (!is_private_directory(root, info)) return fail("{} is not a private folder of this user's", root);
  struct statvfs mount {};
  if (!directory.preload.empty() && statvfs(root.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0)
    return fail("{} is mounted noexec", root);
  if (holds_exactly(path, directory)) return {};

  prune_root(root);
  std::string draft = root + "/draft-XXXXXX";
  if (mkdtemp(draft.data()) == nullptr) return fail_system("write in", root);
  Result<void> made = fill_directory(draft, directory);
  // Losing the race to another process is as good as winning it. Anything else in the way is stale, and is moved aside.
  for (int attempt = 0; made && rename(draft.c_str(), path.c_str()) != 0 && !holds_exactly(path, directory);
       ++attempt) {
    if (attempt == 3) made = fail("cannot replace {}", path);
    const std::string aside = draft + "-stale";
    if (rename(path.c_str(), aside.c_str()) == 0) remove_tree(aside);
  }
  remove_tree(draft);
  return made;
}

}  // namespace

Strings cache_roots(const Environment& environment) {
  const std::string own = formatted("/gpuprep-{}", geteuid());
  Strings roots;
  const auto add = [&](const std::string& base, const std::string& inside) {
    // The loader splits its search path at : and ; and expands $. A quote could not be passed in XLA_FLAGS.
    if (base.starts_with('/') && base.find_first_of(":;$'\n") == std::string::npos)
      add_once(roots, real_filesystem().normalized(base + inside));
  };
  add(environment.text("XDG_CACHE_HOME"), "/gpuprep");
  add(environment.text("HOME"), "/.cache/gpuprep");
  add(environment.text("XDG_RUNTIME_DIR"), "/gpuprep");
  for (const std::string& base : Strings{environment.text("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"}) add(base, own);
  return roots;
}

Result<std::string> provide_directory(const LinkDirectory& directory, const std::string& name,
                                      const Environment& environment) {
  Strings problems;
  for (const std::string& root : cache_roots(environment)) {
    const auto provided = provide_under(root, directory, name);
    if (provided) return root + "/" + name;
    problems.push_back(provided.error().message);
  }
  return fail("there is nowhere to keep the repair's links; set XDG_CACHE_HOME to a writable folder ({})",
              join(problems, "; "));
}

}  // namespace gpuprep
