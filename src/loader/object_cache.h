#pragma once

#include <map>
#include <memory>

#include "fs/cached.h"
#include "loader/elf.h"
#include "model/machine.h"

namespace gpuprep {

constexpr const char* system_ld_cache = "/etc/ld.so.cache";

/// What lies at a path where the loader would look. Only the parts that are read get mapped, since one framework's
/// libraries are larger than the `ulimit -v` of many login nodes.
class ObjectFile {
 public:
  ObjectFile(const Filesystem& files, std::string path, const Platform& platform);
  ObjectFile(const ObjectFile&) = delete;
  ObjectFile& operator=(const ObjectFile&) = delete;

  int error = 0;  ///< Why it could not be opened or mapped.
  FileStatus status;
  std::optional<ElfFile> elf;  ///< Only a regular file has this.

  bool fits() const { return elf && elf->fit == ElfFit::fits; }
  /// Up to `count` bytes; none if they cannot be mapped.
  std::string_view bytes(uint64_t offset, uint64_t count) const;
  /// Searches only the first 4 MiB of the file.
  bool has_text(std::string_view text) const { return contains(bytes(0, 4 << 20U), text); }
  void release_pages() const;

 private:
  const Filesystem* files_;
  std::string path_;
  mutable std::vector<std::pair<uint64_t, Mapping>> windows_;  ///< Each mapping comes with its offset.
  mutable int map_error_ = 0;
};

/// The files that one platform's loader looks at, each read once.
class ObjectCache {
 public:
  /// `files` must outlive it.
  ObjectCache(const Filesystem& files, Platform platform);

  const CachedFilesystem& files() const { return files_; }
  const Platform& platform() const { return platform_; }
  /// Two paths to one file give the same object.
  const ObjectFile& file(const std::string& path);
  /// Where the loader looks for a search path's `directory`: its subdirectories for this processor, and then itself.
  /// None if it does not exist.
  const Strings& searched_in(const std::string& directory);
  /// What the `ld.so.cache` at `path` lists for a soname.
  const Strings& cached(const std::string& path, const std::string& soname);

 private:
  CachedFilesystem files_;
  Platform platform_;
  std::map<std::string, std::shared_ptr<ObjectFile>> by_path_;
  std::map<FileIdentity, std::shared_ptr<ObjectFile>> by_identity_;
  std::shared_ptr<ObjectFile> absent_;  ///< Stands for every path that leads nowhere.
  std::map<std::string, Strings> searched_;
  std::map<std::string, Strings> cached_;
  std::map<std::string, Mapping> ld_caches_;
};

}  // namespace gpuprep
