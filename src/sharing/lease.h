#pragma once

#include <fcntl.h>

#include "base/descriptor.h"

// Open-file-description locks are the kernel's, since Linux 3.15; glibc's headers name them only from 2.20.
#ifndef F_OFD_SETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

namespace gpuprep {

/// Tells one request's entries in the ledger from another's.
enum class LedgerSlot : uint32_t {};

/// A reservation, or none. It lasts until the last copy of its descriptor is closed, in whichever process; so dropping
/// a lease leaves the GPUs to any child that inherited it.
class Lease {
 public:
  Lease() = default;
  Lease(Descriptor descriptor, LedgerSlot slot);

  explicit operator bool() const { return static_cast<bool>(descriptor_); }
  /// -1 if there is no reservation. It closes on exec until `keep_across_exec`.
  int descriptor() const { return descriptor_.get(); }
  LedgerSlot slot() const { return slot_; }
  void keep_across_exec() const { fcntl(descriptor_.get(), F_SETFD, 0); }
  /// Frees the GPUs now, even if a child has the descriptor. In a forked child it gives up only that child's copy.
  void release();
  /// Leaves the GPUs reserved until this process ends.
  void keep_for_good() { descriptor_.release(); }

 private:
  Descriptor descriptor_;
  LedgerSlot slot_{};
  pid_t owner_ = 0;
};

}  // namespace gpuprep
