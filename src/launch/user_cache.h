#pragma once

#include <sys/stat.h>

#include <functional>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/units.h"

// The directories in which gpuprep keeps what it can make again. What they hold is loaded into this user's programs or
// decides whether those start, so only private ones are used.
namespace gpuprep {

/// The best first: the user's cache, the runtime directory, then temporary directories.
Strings cache_roots(const Environment& environment);
/// A real directory of this user's, in which nobody else can write.
bool is_private_directory(const std::string& path, struct stat& info);
/// Makes a root if need be. Fails unless it is private.
Result<void> provide_root(const std::string& root);
/// Removes what has not been used for 60 days.
void prune_root(const std::string& root);
void make_directories(const std::string& path);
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
  /// after `patience`, once `interrupted` is true, or where there are no locks.
  Descriptor lock(const std::string& name, Milliseconds patience, const std::function<bool()>& interrupted) const;
};

}  // namespace gpuprep
