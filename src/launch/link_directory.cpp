#include "launch/link_directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "cache/user_cache.h"
#include "fs/real.h"
#include "model/job_names.h"

namespace gpuprep {
namespace {

constexpr time_t seconds_a_day = 86400;

constexpr unsigned char preloader_bytes[] = {
#include "preloader.inc"
};

/// What a directory is to hold. Its regular files are libraries, or lie beside one.
struct DirectoryContent {
  std::vector<Symlink> links;
  DirectoryFiles files;
};

DirectoryFiles preloader_files(const LinkDirectory& directory) {
  if (directory.preload.empty()) return {};
  const std::string_view end{"\0", 1};
  return {{preloader_name, {reinterpret_cast<const char*>(preloader_bytes), sizeof preloader_bytes}},
          {preload_list_name,
           directory.preload_program + std::string(end) + join(directory.preload, end) + std::string(end)}};
}

bool holds_exactly(const std::string& path, const DirectoryContent& directory) {
  struct stat info {};
  if (!is_private_directory(path, info)) return false;
  Strings expected;
  for (const Symlink& link : directory.links) {
    if (real_filesystem().link_target(path + "/" + link.name) != link.target) return false;
    add_once(expected, split(link.name, "/")[0]);
  }
  for (const auto& [name, content] : directory.files) {
    if (real_filesystem().read(path + "/" + name) != content) return false;
    expected.push_back(name);
  }
  if (real_filesystem().names_in(path).size() != expected.size()) return false;
  if (std::time(nullptr) - info.st_mtime > seconds_a_day) utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return true;
}

Result<void> fill_directory(const std::string& path, const DirectoryContent& directory, mode_t mode) {
  chmod(path.c_str(), mode);
  for (const Symlink& link : directory.links) {
    const std::string name = path + "/" + link.name;
    if (contains(link.name, "/")) make_directories(paths::parent(name), mode);
    if (symlink(link.target.c_str(), name.c_str()) != 0) return fail_system("make a link in", paths::parent(path));
  }
  for (const auto& [name, content] : directory.files) {
    const Descriptor file(
        open((path + "/" + name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IXUSR));
    if (!file || !write_all(file.get(), content) || fsync(file.get()) != 0)
      return fail_system("write a file in", paths::parent(path));
    fchmod(file.get(), mode & ~mode_t{S_IWUSR});
  }
  return {};
}

Result<void> provide_under(const std::string& root, const DirectoryContent& directory, const std::string& name) {
  const std::string path = root + "/" + name;
  if (auto provided = provide_root(root); !provided) return provided;
  struct statvfs mount {};
  if (!directory.files.empty() && statvfs(root.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0)
    return fail("{} is mounted noexec", root);
  if (holds_exactly(path, directory)) return {};

  prune_root(root);
  std::string draft = root + "/draft-XXXXXX";
  if (mkdtemp(draft.data()) == nullptr) return fail_system("write in", root);
  Result<void> made = fill_directory(draft, directory, directory_mode(root));
  // If another process created the same directory first, that one serves. Anything else at the path is stale, and is
  // moved aside.
  for (int attempt = 0; made && rename(draft.c_str(), path.c_str()) != 0 && !holds_exactly(path, directory);
       ++attempt) {
    if (attempt == 3) made = fail("cannot replace {}", path);
    const std::string aside = draft + "-stale";
    if (rename(path.c_str(), aside.c_str()) == 0) remove_tree(aside);
  }
  remove_tree(draft);
  return made;
}

Result<std::string> provide_content(const DirectoryContent& content, const std::string& name, const Strings& roots,
                                    std::string_view what) {
  Strings problems;
  for (const std::string& root : roots) {
    const auto provided = provide_under(root, content, name);
    if (provided) return root + "/" + name;
    problems.push_back(provided.error().message);
  }
  return fail("there is nowhere to keep {}; set XDG_CACHE_HOME to a writable folder ({})", what, join(problems, "; "));
}

}  // namespace

Result<std::string> provide_directory(const LinkDirectory& directory, const std::string& name, const Strings& roots) {
  return provide_content({directory.links(), preloader_files(directory)}, name, roots, "the repair's links");
}

Result<std::string> provide_files(const DirectoryFiles& files, const std::string& name, const Strings& roots) {
  return provide_content({{}, files}, name, roots, "gpuprep's library");
}

}  // namespace gpuprep
