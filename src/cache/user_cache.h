#pragma once

#include <sys/stat.h>

#include <functional>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/units.h"

// gpuprep's cache directories, called roots here. Their files are loaded into this user's programs, or decide whether
// those start, so a root is used only if no other user can write to it.
namespace gpuprep {

/// Returns the candidate roots, the best first: the user's cache, the runtime directory, and then temporary
/// directories. Another user's home is left out, such as the one that `sudo -E` passes on.
Strings cache_roots(const Environment& environment);
/// Returns world-readable roots, for files that a job still needs after it has switched from root to another user. The
/// list is empty unless this process runs as root.
Strings shared_roots(const Environment& environment);
/// Returns the permissions to give to a root and to the directories in it.
mode_t directory_mode(const std::string& root);
/// Returns whether the path's owner is neither this user nor root. If the path does not exist, its nearest existing
/// parent is checked. A sticky directory, such as /tmp, belongs to nobody.
bool belongs_to_another_user(std::string path);
/// Returns whether the path is a directory, and not a symlink, that this user owns and nobody else can write to.
bool is_private_directory(const std::string& path, struct stat& info);
/// Creates the root if it is missing, and fails unless it is then private.
Result<void> provide_root(const std::string& root);
/// Removes what has not been used for 60 days, except link directories that still lead to a file.
void prune_root(const std::string& root);
/// Creates a directory and its missing parents. Each new directory gets `mode`, whatever the umask.
void make_directories(const std::string& path, mode_t mode = S_IRWXU);
/// Removes a file or a directory tree, without following symlinks.
void remove_tree(const std::string& path, int depth = 0);

/// Stores small files under the first root that is writable. Failures are ignored, and only cause a cache miss later.
struct UserCache {
  Strings roots;

  /// Returns the file's content, or an empty string if there is no such file.
  std::string read(const std::string& name) const;
  /// Writes the file atomically.
  void write(const std::string& name, std::string_view content) const;
  /// Takes an exclusive lock on the name, which lasts until the result is closed. The result holds no lock if `timeout`
  /// passes, if `interrupted` returns true, or if the filesystem has no locks.
  Descriptor lock(const std::string& name, Milliseconds timeout, const std::function<bool()>& interrupted) const;
};

}  // namespace gpuprep
