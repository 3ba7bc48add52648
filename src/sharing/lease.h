#pragma once

#include <fcntl.h>

#include <vector>

#include "base/descriptor.h"

// Open-file-description locks are the kernel's, since Linux 3.15; glibc's headers name them only from 2.20.
#ifndef F_OFD_SETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

namespace gpuprep {

/// Tells one request's entries in the ledger from another's.
enum class LedgerSlot : uint32_t {};

/// A reservation, or none. It lasts until the last copy of its descriptors is closed, in whichever process; so dropping
/// a lease leaves the GPUs to any child that inherited them.
class Lease {
 public:
  Lease() = default;
  Lease(std::vector<Descriptor> descriptors, LedgerSlot slot);

  explicit operator bool() const { return !descriptors_.empty(); }
  /// Returns one descriptor for each file that holds the reservation. They close on exec until `keep_across_exec` is
  /// called.
  std::vector<int> descriptors() const;
  LedgerSlot slot() const { return slot_; }
  void keep_across_exec() const;
  /// Frees the GPUs now, even if a child has the descriptors. In a forked child it gives up only that child's copies.
  void release();
  /// Leaves the GPUs reserved until this process ends.
  void keep_until_exit();

 private:
  std::vector<Descriptor> descriptors_;
  LedgerSlot slot_{};
  pid_t owner_ = 0;
};

}  // namespace gpuprep
