#include "sharing/lease.h"

#include <unistd.h>

namespace gpuprep {

Lease::Lease(Descriptor descriptor, LedgerSlot slot)
    : descriptor_(std::move(descriptor)), slot_(slot), owner_(getpid()) {}

void Lease::release() {
  if (descriptor_ && owner_ == getpid()) {
    struct flock everything {};
    everything.l_type = F_UNLCK;
    fcntl(descriptor_.get(), F_OFD_SETLK, &everything);
  }
  descriptor_.reset();
}

}  // namespace gpuprep
