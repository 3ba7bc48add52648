#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "fs/real.h"
#include "loader/elf.h"

namespace gpuprep {

/// What lies at a path where the loader would look.
struct StoredFile {
  int error = 0;  ///< Why `open` would fail.
  FileStatus status;
  std::optional<Mapping> mapping;
  std::optional<ElfFile> elf;  ///< For a regular file.

  void shed() const { real_filesystem().release_pages(*mapping); }
  bool fits() const { return elf && elf->fit == ElfFit::fits; }
};

/// Remembers every look at the disk, so that diagnosing again under a plan asks nothing twice.
class FileStore {
 public:
  const StoredFile& file(const std::string& path);
  const std::string& real_path(const std::string& path);
  const Strings& names_in(const std::string& directory);
  /// Where the loader looks for a search path's `directory`: its subdirectories for this processor, and then itself.
  /// None if it does not exist.
  const Strings& searched_in(const std::string& directory);
  /// What /etc/ld.so.cache lists for a soname.
  const Strings& cached(const std::string& soname);

 private:
  std::map<std::string, std::shared_ptr<StoredFile>> files_;
  std::map<FileIdentity, std::shared_ptr<StoredFile>> identities_;
  std::map<std::string, std::string> real_paths_;
  std::map<std::string, Strings> listings_;
  std::map<std::string, Strings> searched_;
  std::map<std::string, Strings> cached_;
  std::optional<Result<Mapping>> cache_;
};

}  // namespace gpuprep
