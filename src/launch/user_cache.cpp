#include "launch/user_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "fs/real.h"

namespace gpuprep {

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

bool is_private_directory(const std::string& path, struct stat& info) {
  return lstat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
         (info.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

Result<void> provide_root(const std::string& root) {
  struct stat info {};
  if (is_private_directory(root, info)) return {};
  make_directories(root);
  if (lstat(root.c_str(), &info) != 0) return fail("cannot make {}", root);
  if (!is_private_directory(root, info)) return fail("{} is not a private folder of this user's", root);
  return {};
}

void prune_root(const std::string& root) {
  constexpr time_t day_seconds = 86400;
  for (const std::string& name : real_filesystem().names_in(root)) {
    const std::string kind = name.substr(0, name.find('-'));
    struct stat info {};
    if (has(Strings{"links", "hooks", "draft", "python", "trial", "probe"}, kind) &&
        lstat((root + "/" + name).c_str(), &info) == 0 &&
        std::time(nullptr) - info.st_mtime > (kind == "draft" ? 1 : 60) * day_seconds)
      remove_tree(root + "/" + name);
  }
}

void make_directories(const std::string& path) {
  if (path.size() > 1 && mkdir(path.c_str(), S_IRWXU) != 0 && errno == ENOENT) {
    make_directories(paths::parent(path));
    mkdir(path.c_str(), S_IRWXU);
  }
}

void remove_tree(const std::string& path, int depth) {
  if (unlink(path.c_str()) == 0 || real_filesystem().link_target(path) || depth > 8) return;
  for (const std::string& name : real_filesystem().names_in(path)) remove_tree(path + "/" + name, depth + 1);
  rmdir(path.c_str());
}

std::string UserCache::read(const std::string& name) const {
  for (const std::string& root : roots) {
    struct stat info {};
    if (!is_private_directory(root, info)) continue;
    if (auto content = real_filesystem().read(root + "/" + name)) return std::move(*content);
  }
  return "";
}

void UserCache::write(const std::string& name, std::string_view content) const {
  for (const std::string& root : roots) {
    std::string draft = root + "/draft-XXXXXX";
    const Descriptor file(provide_root(root) ? mkostemp(draft.data(), O_CLOEXEC) : -1);
    if (!file) continue;
    const std::string path = root + "/" + name;
    // ext4 would write the data out before it renamed over a file.
    if (unlink(path.c_str()) != 0) prune_root(root);
    if (write_all(file.get(), content) && rename(draft.c_str(), path.c_str()) == 0) return;
    unlink(draft.c_str());
  }
}

Descriptor UserCache::lock(const std::string& name, Milliseconds patience,
                           const std::function<bool()>& interrupted) const {
  const auto deadline = Clock::now() + patience;
  for (const std::string& root : roots) {
    const std::string path = formatted("{}/{}.lock", root, name);
    Descriptor file(provide_root(root) ? open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR) : -1);
    if (!file) continue;
    while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK || Clock::now() > deadline || interrupted()) return {};
      usleep(20000);
    }
    return file;
  }
  return {};
}

}  // namespace gpuprep
