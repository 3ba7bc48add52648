#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "fs/filesystem.h"

namespace gpuprep {

/// A set of numbers that a host's processes share, and from which the kernel drops a process's numbers when it ends.
/// Number n is an open-file-description read lock on byte 2n of a directory, so nothing is created and any user who can
/// read the directory takes part. The gaps keep the kernel from merging neighbours.
///
/// The set may be mirrored on a file, for processes that have that file in common and not the directory. Each number is
/// then written to both, and what is read is the union of the two.
///
/// The first failure is kept, and later calls do nothing: ask `health` before acting on what was or was not found.
class ByteLocks {
 public:
  static constexpr uint64_t end = uint64_t{1} << 62U;

  static Result<ByteLocks> open(const std::string& directory);
  /// Over copies of the descriptors that `take_descriptors` gave.
  static ByteLocks over(const std::vector<int>& descriptors);
  /// Call it before adding any number. If the file cannot be opened or locked, the set is left as it was.
  Result<void> mirror_on(const std::string& file);

  void add(uint64_t number);
  /// Removes this object's own numbers from `first` up to, and not including, `last`.
  void remove(uint64_t first, uint64_t last);

  // These see only other descriptors' numbers.
  std::optional<uint64_t> any(uint64_t first, uint64_t last);
  std::optional<uint64_t> highest(uint64_t first, uint64_t last);
  /// Calls `visitor` for each, in no set order, until it returns false.
  void visit(uint64_t first, uint64_t last, const std::function<bool(uint64_t)>& visitor);
  /// Returns the numbers in the range, in rising order.
  std::vector<uint64_t> all(uint64_t first, uint64_t last);

  /// The kernel walks all locks for each question. After this, answers come from one list of them, and no longer
  /// change. A file's list is used only if it has `known`, which shows it to be of that file.
  void take_snapshot(uint64_t known);
  /// The processes that have a number, as far as this user may look into them.
  std::vector<int> processes_with(uint64_t number) const;
  /// Returns the identity of the directory.
  FileIdentity identity() const { return files_.front().identity(); }

  Result<void> health() const;
  /// The locks last as long as any copy of these descriptors.
  std::vector<Descriptor> take_descriptors();

 private:
  struct LockedFile {
    Descriptor descriptor;
    std::string path;
    std::vector<uint64_t> snapshot{};  ///< Offsets, in rising order.

    FileIdentity identity() const;
  };

  ByteLocks() = default;
  std::optional<uint64_t> any_on(const LockedFile& file, uint64_t first, uint64_t last);

  std::vector<LockedFile> files_;  ///< The directory comes first.
  std::optional<Error> failure_;
};

}  // namespace gpuprep
