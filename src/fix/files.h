#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>

#include "base/result.h"
#include "base/text.h"

// The operations on single files that the journal is made of. None follows a symlink in a path's last part. All but
// `changing_files` throw the standard library's errors.
namespace gpuprep {

namespace disk = std::filesystem;

/// Runs `work`, and gives a failure of the file system as a result.
Result<void> changing_files(const std::function<void()>& work);

/// Calls lstat(2), and returns nothing if the path does not exist.
std::optional<struct stat> entry_status(const std::string& path);
/// Nanoseconds since the epoch.
int64_t modified_at(const struct stat& status);
/// `path` from `directory`, with every ".." folded by its text, as installers read the paths in a record.
std::string placed_in(const std::string& directory, const std::string& path);
/// Calls `visit` for everything below `directory`, a directory before what it holds. Journals are passed over.
void walk_below(const std::string& directory, const std::function<void(const std::string&, const struct stat&)>& visit);

/// The fingerprint of a path at which there is nothing.
constexpr const char* no_file = "absent";
/// A short text that is equal for two files with the same bytes, or for two symlinks with the same target.
std::string fingerprint_of_file(const std::string& path);
std::string fingerprint_of_text(std::string_view content);
std::string fingerprint_of_link(const std::string& target);
/// Whether two paths have the same fingerprint. It reads neither where their sizes or inodes tell.
bool have_same_content(const std::string& one, const std::string& other);

/// Copies a file or a symlink with its mode, its time and, where this user may, its owner.
void copy_entry(const std::string& from, const std::string& to);
/// Makes `path` a hard link to `saved`, or else a copy of it, in one rename.
void restore_entry(const std::string& saved, const std::string& path);
/// The file appears whole or not at all. If it replaces one, it takes that one's mode and owner.
void write_whole(const std::string& path, std::string_view content);
/// The name under which `restore_entry` and `write_whole` prepare a file.
inline std::string draft_of(const std::string& path) { return path + ".gpuprep-draft"; }

/// Who owns a directory, and who may use it.
struct Ownership {
  uint32_t mode = 0;
  uint32_t user = 0;
  uint32_t group = 0;

  static Ownership of(const struct stat& status) { return {status.st_mode & ALLPERMS, status.st_uid, status.st_gid}; }
  /// Reads these from the directory that `path` leads to.
  static Ownership of_directory(const std::string& path);
  /// Makes an entry that this process or its installer wrote as usable as the directory is, whatever the umask was.
  /// Root also gives it to the directory's owner.
  void extend_to(const std::string& path) const;
};

}  // namespace gpuprep
