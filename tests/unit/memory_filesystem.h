#pragma once

#include <map>

#include "fs/filesystem.h"

namespace gpuprep {

/// Files that exist only in memory. Directories are made as they are needed.
class MemoryFilesystem : public Filesystem {
 public:
  struct Entry {
    FileKind kind = FileKind::regular;
    std::string content{};
    std::optional<std::string> target{};  ///< Set for a symlink.
    bool executable = false;
    int error = 0;  ///< The `errno` of every attempt to open it.
  };

  /// `path` is absolute and holds no symlink. An entry that is there already is replaced.
  void put(const std::string& path, Entry entry);
  /// With all that it holds.
  void remove(const std::string& path);

  Result<FileStatus> status(const std::string& path) const override;
  Result<void> access(const std::string& path, int mode) const override;
  Result<std::string> read_start(const std::string& path, size_t count_bytes) const override;
  Result<Mapping> map(const std::string& path, uint64_t offset, uint64_t count_bytes) const override;
  Result<PartReader> open_parts(const std::string& path) const override;
  Result<Strings> list(const std::string& directory) const override;
  std::optional<std::string> link_target(const std::string& path) const override;
  std::string real_path(const std::string& path) const override { return exists(path) ? *resolved(path) : path; }

 private:
  using Node = std::shared_ptr<const Entry>;

  Result<std::string> resolved(const std::string& path) const;
  Result<Node> find(const std::string& path) const;
  Result<Node> open(const std::string& path, FileKind kind) const;

  std::map<std::string, Node> nodes_{{"/", std::make_shared<Entry>(Entry{FileKind::directory})}};
};

}  // namespace gpuprep
