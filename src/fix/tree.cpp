#include "fix/tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "base/descriptor.h"
#include "model/path_fix.h"

namespace gpuprep {
namespace {

using TreeListing = std::map<std::string, struct stat>;

/// By the path inside the tree, which starts with a slash.
TreeListing list_tree(const std::string& tree) {
  TreeListing listing;
  const std::function<void(const std::string&)> visit = [&](const std::string& inside) {
    struct stat info {};
    if (lstat((tree + inside).c_str(), &info) != 0) {
      if (errno == ENOENT) return;
      throw disk::filesystem_error("cannot look", tree + inside, {errno, std::generic_category()});
    }
    listing[inside] = info;
    if (!S_ISDIR(info.st_mode)) return;
    for (const disk::directory_entry& entry : disk::directory_iterator(tree + inside)) {
      const std::string name = entry.path().filename();
      // conda's first environment holds the others, and its downloads.
      if (!inside.empty() || !has(Strings{journal_names::directory, "envs", "pkgs"}, name)) visit(inside + "/" + name);
    }
  };
  visit("");
  return listing;
}

/// Anything but a directory, a link and a regular file is passed over.
void copy_entry(const std::string& from, const std::string& to, bool may_link) {
  const disk::file_status status = disk::symlink_status(from);
  std::error_code unlinked = std::make_error_code(std::errc::operation_not_supported);
  if (disk::is_directory(status)) {
    if (disk::create_directory(to, from)) disk::permissions(to, status.permissions() | disk::perms::owner_all);
  } else if (disk::is_symlink(status)) {
    disk::copy_symlink(from, to);
  } else if (disk::is_regular_file(status)) {
    if (may_link) disk::create_hard_link(from, to, unlinked);
    if (!unlinked) return;
    disk::copy_file(from, to);
    disk::last_write_time(to, disk::last_write_time(from));
  }
}

bool is_same_entry(const std::string& path, const struct stat& now, const std::string& saved, const struct stat& then) {
  if ((now.st_mode & S_IFMT) != (then.st_mode & S_IFMT)) return false;
  if (S_ISLNK(now.st_mode)) return disk::read_symlink(path) == disk::read_symlink(saved);
  return S_ISDIR(now.st_mode) || (now.st_size == then.st_size && now.st_mtim.tv_sec == then.st_mtim.tv_sec &&
                                  now.st_mtim.tv_nsec == then.st_mtim.tv_nsec);
}

/// The links at the top are followed, so that an environment may be reached through one.
std::string followed(const std::string& tree) { return disk::weakly_canonical(tree); }

}  // namespace

Result<void> changing_files(const std::function<void()>& step) {
  try {
    step();
    return {};
  } catch (const disk::filesystem_error& error) {
    return fail_system("change", (error.path2().empty() ? error.path1() : error.path2()).string(),
                       error.code().value());
  }
}

void write_whole(const std::string& path, std::string_view content) {
  const std::string draft = path + ".draft";
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE));
  if (!file || !write_all(file.get(), content) || fsync(file.get()) != 0)
    throw disk::filesystem_error("cannot write", path, {errno, std::generic_category()});
  disk::rename(draft, path);
}

void save_tree(const std::string& tree, const std::string& saved) {
  const std::string real = followed(tree);
  for (const auto& [inside, info] : list_tree(real)) {
    const bool written_into = inside.rfind('/') == 0 || inside.empty() || inside.ends_with(".pth") ||
                              (inside.starts_with("/conda-meta/") && !inside.ends_with(".json"));
    copy_entry(real + inside, saved + inside, !written_into);
  }
}

Strings changed_paths(const std::string& tree, const std::string& saved) {
  const std::string real = followed(tree);
  const TreeListing now = list_tree(real);
  const TreeListing then = list_tree(saved);
  Strings changed;
  for (const auto& [inside, info] : now) {
    const auto old = then.find(inside);
    const bool is_saved_kind = S_ISDIR(info.st_mode) || S_ISLNK(info.st_mode) || S_ISREG(info.st_mode);
    if (is_saved_kind && (old == then.end() || !is_same_entry(real + inside, info, saved + inside, old->second)))
      changed.push_back(inside);
  }
  for (const auto& [inside, info] : then) {
    if (!now.contains(inside)) changed.push_back(inside);
  }
  std::sort(changed.begin(), changed.end());
  return changed;
}

void prune_saved(const std::string& saved, const Strings& changed) {
  std::error_code not_empty;
  for (TreeListing listing = list_tree(saved); !listing.empty(); listing.erase(std::prev(listing.end()))) {
    const std::string& inside = listing.rbegin()->first;
    if (!std::binary_search(changed.begin(), changed.end(), inside)) disk::remove(saved + inside, not_empty);
  }
}

void restore_paths(const std::string& tree, const std::string& saved, const Strings& changed) {
  const std::string real = followed(tree);
  // First all that has to go, which makes room on a full disk.
  for (size_t i = changed.size(); i-- > 0;) {
    const std::string path = real + changed[i];
    if (!disk::is_directory(disk::symlink_status(path))) {
      disk::remove(path);
    } else if (!disk::is_directory(disk::symlink_status(saved + changed[i]))) {
      disk::remove_all(path + "/__pycache__");
      if (disk::is_empty(path)) disk::remove(path);  // Otherwise a later install has put files there.
    }
  }
  for (const std::string& inside : changed) {
    if (!disk::exists(disk::symlink_status(saved + inside))) continue;
    disk::create_directories(disk::path(real + inside).parent_path());
    copy_entry(saved + inside, real + inside, true);
  }
}

}  // namespace gpuprep
