#include "sharing/byte_locks.h"

#include <sys/stat.h>

#include <algorithm>

#include "sharing/lease.h"
#include "sharing/listed_locks.h"

namespace gpuprep {
namespace {

static_assert(sizeof(off_t) == 8, "the locks need 64-bit file offsets");

struct flock lock_range(short type, uint64_t first, uint64_t last) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>(2 * first);
  range.l_len = static_cast<off_t>(2 * (last - first) - 1);
  return range;
}

}  // namespace

Result<ByteLocks> ByteLocks::open(const std::string& directory) {
  const Descriptor opened(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Above the numbers that shell scripts redirect.
  Descriptor moved(opened ? fcntl(opened.get(), F_DUPFD_CLOEXEC, 10) : -1);
  if (!moved) return fail_system("keep reservations in", directory);
  return ByteLocks(std::move(moved), directory);
}

void ByteLocks::add(uint64_t number) {
  struct flock range = lock_range(F_RDLCK, number, number + 1);
  if (!failure_ && fcntl(directory_.get(), F_OFD_SETLK, &range) != 0) failure_ = fail_system("lock", path_).value();
}

void ByteLocks::remove(uint64_t first, uint64_t last) {
  if (first >= last) return;
  struct flock range = lock_range(F_UNLCK, first, last);
  if (fcntl(directory_.get(), F_OFD_SETLK, &range) != 0 && !failure_) failure_ = fail_system("unlock", path_).value();
}

std::optional<uint64_t> ByteLocks::any(uint64_t first, uint64_t last) {
  if (failure_ || first >= last) return std::nullopt;
  if (!snapshot_.empty()) {
    const auto after = std::lower_bound(snapshot_.begin(), snapshot_.end(), 2 * last);
    return after != snapshot_.begin() && after[-1] >= 2 * first ? std::optional(after[-1] / 2) : std::nullopt;
  }
  struct flock range = lock_range(F_WRLCK, first, last);
  if (fcntl(directory_.get(), F_OFD_GETLK, &range) != 0) {
    failure_ = fail_system("read the locks on", path_).value();
  } else if (range.l_type != F_UNLCK && (range.l_len != 1 || range.l_start % 2 != 0)) {
    failure_ = Error{formatted("another program has locked {}, which hides the reservations", path_), EBUSY};
  }
  if (failure_ || range.l_type == F_UNLCK) return std::nullopt;
  return static_cast<uint64_t>(range.l_start) / 2;
}

std::optional<uint64_t> ByteLocks::highest(uint64_t first, uint64_t last) {
  std::optional<uint64_t> best;
  while (const auto found = any(best ? *best + 1 : first, last)) {
    const uint64_t middle = *found + 1 + (last - *found) / 2;
    const auto upper = any(middle, last);
    best = upper.value_or(*found);
    if (!upper) last = std::min(middle, last);
  }
  return best;
}

void ByteLocks::visit(uint64_t first, uint64_t last, const std::function<bool(uint64_t)>& visitor) {
  // The kernel names one lock in a range, so each find splits the range in two.
  std::vector<std::pair<uint64_t, uint64_t>> ranges{{first, last}};
  while (!ranges.empty()) {
    const auto [from, to] = ranges.back();
    ranges.pop_back();
    const auto found = any(from, to);
    if (!found) continue;
    if (!visitor(*found)) return;
    ranges.emplace_back(from, *found);
    ranges.emplace_back(*found + 1, to);
  }
}

std::vector<uint64_t> ByteLocks::all(uint64_t first, uint64_t last) {
  std::vector<uint64_t> numbers;
  visit(first, last, [&](uint64_t number) {
    numbers.push_back(number);
    return true;
  });
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

void ByteLocks::take_snapshot(uint64_t known) {
  std::vector<uint64_t> offsets = listed_locks(identity());
  if (has(offsets, 2 * known)) snapshot_ = std::move(offsets);
}

std::vector<int> ByteLocks::processes_with(uint64_t number) const {
  return processes_with_lock(path_, identity(), 2 * number);
}

FileIdentity ByteLocks::identity() const {
  struct stat info {};
  fstat(directory_.get(), &info);
  return {info.st_dev, info.st_ino};
}

Result<void> ByteLocks::health() const {
  if (failure_) return tl::unexpected<Error>(*failure_);
  return {};
}

}  // namespace gpuprep
