#pragma once

#include <sys/stat.h>

#include <functional>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/units.h"

// The directories in which gpuprep keeps what it can make again. What they hold is loaded into this user's programs or
// decides whether those start, so only those are used in which nobody else can write.
namespace gpuprep {

/// The best first: the user's cache, the runtime directory, then temporary directories. Another user's home is left
/// out, such as the one that `sudo -E` passes on.
Strings cache_roots(const Environment& environment);
/// For root, the directories that every user can read: they hold what a job still needs after it has changed its user.
/// Other users have none.
Strings shared_roots(const Environment& environment);
/// The mode of a root and of the directories in it.
mode_t directory_mode(const std::string& root);
/// Whether a path, or else the nearest directory above it that exists, is the property of another user than this one
/// and root. A sticky directory is everyone's.
bool belongs_to_another_user(std::string path);
/// A real directory of this user's, in which nobody else can write.
bool is_private_directory(const std::string& path, struct stat& info);
/// Makes a root if need be. Fails unless it is private.
Result<void> provide_root(const std::string& root);
/// Removes what has not been used for 60 days, except link directories that still lead to a file.
void prune_root(const std::string& root);
/// Those that it makes get `mode`, whatever the umask.
void make_directories(const std::string& path, mode_t mode = S_IRWXU);
/// Never follows a link.
void remove_tree(const std::string& path, int depth = 0);

/// Small files under the first root that can take them. A failure only means that nothing is remembered.
struct UserCache {
  Strings roots;

  /// Empty if there is no such file.
  std::string read(const std::string& name) const;
  /// The file appears whole or not at all.
  void write(const std::string& name, std::string_view content) const;
  /// Waits until no other process holds the name, and holds it for as long as the result is open. It holds nothing
  /// after `timeout`, once `interrupted` is true, or where there are no locks.
  Descriptor lock(const std::string& name, Milliseconds timeout, const std::function<bool()>& interrupted) const;
};

}  // namespace gpuprep
