#include "sharing/byte_locks.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "fs/real.h"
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

bool set_lock(const Descriptor& file, short type, uint64_t first, uint64_t last) {
  struct flock range = lock_range(type, first, last);
  return fcntl(file.get(), F_OFD_SETLK, &range) == 0;
}

Result<Descriptor> open_for_locks(const std::string& path, int flags) {
  const Descriptor opened(::open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
  // Above the numbers that shell scripts redirect.
  Descriptor moved(opened ? fcntl(opened.get(), F_DUPFD_CLOEXEC, 10) : -1);
  if (!moved) return fail_system("keep reservations in", path);
  return moved;
}

}  // namespace

Result<ByteLocks> ByteLocks::open(const std::string& directory) {
  auto opened = open_for_locks(directory, O_DIRECTORY);
  if (!opened) return failure_of(opened);
  ByteLocks locks;
  locks.files_.push_back({std::move(*opened), directory});
  return locks;
}

ByteLocks ByteLocks::over(const std::vector<int>& descriptors) {
  ByteLocks locks;
  for (const int descriptor : descriptors)
    locks.files_.push_back({Descriptor(dup(descriptor)), formatted("descriptor {}", descriptor)});
  return locks;
}

Result<void> ByteLocks::mirror_on(const std::string& file) {
  auto opened = open_for_locks(file, 0);
  if (!opened) return failure_of(opened);
  // A security module such as SELinux may allow a file to be read and not locked.
  if (!set_lock(*opened, F_RDLCK, 0, 1) || !set_lock(*opened, F_UNLCK, 0, 1)) return fail_system("lock", file);
  files_.push_back({std::move(*opened), file});
  return {};
}

void ByteLocks::add(uint64_t number) {
  for (const LockedFile& file : files_) {
    if (!failure_ && !set_lock(file.descriptor, F_RDLCK, number, number + 1))
      failure_ = fail_system("lock", file.path).value();
  }
}

void ByteLocks::remove(uint64_t first, uint64_t last) {
  if (first >= last) return;
  for (const LockedFile& file : files_) {
    if (!set_lock(file.descriptor, F_UNLCK, first, last) && !failure_)
      failure_ = fail_system("unlock", file.path).value();
  }
}

std::optional<uint64_t> ByteLocks::any(uint64_t first, uint64_t last) {
  for (const LockedFile& file : files_) {
    if (const auto found = any_on(file, first, last)) return found;
  }
  return std::nullopt;
}

std::optional<uint64_t> ByteLocks::any_on(const LockedFile& file, uint64_t first, uint64_t last) {
  if (failure_ || first >= last) return std::nullopt;
  if (const std::vector<uint64_t>& listed = file.snapshot; !listed.empty()) {
    const auto after = std::lower_bound(listed.begin(), listed.end(), 2 * last);
    return after != listed.begin() && after[-1] >= 2 * first ? std::optional(after[-1] / 2) : std::nullopt;
  }
  struct flock range = lock_range(F_WRLCK, first, last);
  if (fcntl(file.descriptor.get(), F_OFD_GETLK, &range) != 0) {
    failure_ = fail_system("read the locks on", file.path).value();
  } else if (range.l_type != F_UNLCK && (range.l_len != 1 || range.l_start % 2 != 0)) {
    failure_ = Error{formatted("another program has locked {}, which hides the reservations", file.path), EBUSY};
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
  std::vector<FileIdentity> identities;
  for (const LockedFile& file : files_) identities.push_back(file.identity());
  std::vector<std::vector<uint64_t>> lists = listed_locks(identities);
  for (size_t i = 0; i < files_.size(); ++i) {
    if (has(lists[i], 2 * known)) files_[i].snapshot = std::move(lists[i]);
  }
}

std::vector<int> ByteLocks::processes_with(uint64_t number) const {
  Strings names;
  for (const LockedFile& file : files_) names.push_back(paths::name(real_filesystem().real_path(file.path)));
  return processes_with_lock(names, 2 * number);
}

FileIdentity ByteLocks::LockedFile::identity() const {
  struct stat info {};
  fstat(descriptor.get(), &info);
  return {info.st_dev, info.st_ino};
}

std::vector<Descriptor> ByteLocks::take_descriptors() {
  std::vector<Descriptor> descriptors;
  for (LockedFile& file : files_) descriptors.push_back(std::move(file.descriptor));
  return descriptors;
}

Result<void> ByteLocks::health() const {
  if (failure_) return tl::unexpected<Error>(*failure_);
  return {};
}

}  // namespace gpuprep
