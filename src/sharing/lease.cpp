#include "sharing/lease.h"

#include <unistd.h>

namespace gpuprep {

Lease::Lease(std::vector<Descriptor> descriptors, LedgerSlot slot)
    : descriptors_(std::move(descriptors)), slot_(slot), owner_(getpid()) {}

std::vector<int> Lease::descriptors() const {
  std::vector<int> numbers;
  for (const Descriptor& descriptor : descriptors_) numbers.push_back(descriptor.get());
  return numbers;
}

void Lease::keep_across_exec() const {
  for (const Descriptor& descriptor : descriptors_) fcntl(descriptor.get(), F_SETFD, 0);
}

void Lease::release() {
  if (owner_ == getpid()) {
    struct flock everything {};
    everything.l_type = F_UNLCK;
    for (const Descriptor& descriptor : descriptors_) fcntl(descriptor.get(), F_OFD_SETLK, &everything);
  }
  descriptors_.clear();
}

void Lease::keep_until_exit() {
  for (Descriptor& descriptor : descriptors_) descriptor.release();
  descriptors_.clear();
}

}  // namespace gpuprep
