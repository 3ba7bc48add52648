#include "fix/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/descriptor.h"
#include "base/units.h"
#include "model/path_fix.h"

namespace gpuprep {
namespace {

[[noreturn]] void throw_for(const std::string& path) {
  throw disk::filesystem_error("", path, {errno, std::generic_category()});
}

/// Only root may give a file away, so a refusal is no failure.
void try_to_give(const std::string& path, uid_t user, gid_t group) { std::ignore = lchown(path.c_str(), user, group); }

std::string fingerprint_text(uint64_t size_bytes, uint64_t hash) { return formatted("{}:{:016x}", size_bytes, hash); }

}  // namespace

Result<void> changing_files(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const disk::filesystem_error& error) {
    return fail_system("change", (error.path2().empty() ? error.path1() : error.path2()).string(),
                       error.code().value());
  }
}

std::optional<struct stat> entry_status(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0) return status;
  if (errno != ENOENT && errno != ENOTDIR) throw_for(path);
  return std::nullopt;
}

int64_t modified_at(const struct stat& status) {
  return int64_t{status.st_mtim.tv_sec} * 1'000'000'000 + status.st_mtim.tv_nsec;
}

std::string placed_in(const std::string& directory, const std::string& path) {
  const std::string placed = (disk::path(directory) / path).lexically_normal();
  return placed.size() > 1 && placed.ends_with('/') ? placed.substr(0, placed.size() - 1) : placed;
}

void walk_below(const std::string& directory,
                const std::function<void(const std::string&, const struct stat&)>& visit) {
  // No installer changes a directory that this user cannot read.
  std::error_code unreadable;
  for (const disk::directory_entry& entry : disk::directory_iterator(directory, unreadable)) {
    const auto status = entry_status(entry.path());
    if (!status || entry.path().filename() == journal_names::directory) continue;
    visit(entry.path(), *status);
    if (S_ISDIR(status->st_mode)) walk_below(entry.path(), visit);
  }
}

std::string fingerprint_of_text(std::string_view content) { return fingerprint_text(content.size(), fnv1a(content)); }

std::string fingerprint_of_link(const std::string& target) { return formatted("link:{:016x}", fnv1a(target)); }

std::string fingerprint_of_file(const std::string& path) {
  const auto status = entry_status(path);
  if (!status) return no_file;
  if (S_ISLNK(status->st_mode)) return fingerprint_of_link(disk::read_symlink(path));
  if (!S_ISREG(status->st_mode)) return "other";
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_for(path);
  std::string part(std::min<size_t>(static_cast<size_t>(status->st_size) + 1, mebibyte), '\0');
  uint64_t size_bytes = 0;
  uint64_t hash = fnv1a("");
  while (const ssize_t count = read(file.get(), part.data(), part.size())) {
    if (count < 0) throw_for(path);
    size_bytes += static_cast<uint64_t>(count);
    hash = fnv1a({part.data(), static_cast<size_t>(count)}, hash);
  }
  return fingerprint_text(size_bytes, hash);
}

bool have_same_content(const std::string& one, const std::string& other) {
  const auto first = entry_status(one);
  const auto second = entry_status(other);
  if (!first || !second) return !first && !second;
  if (first->st_dev == second->st_dev && first->st_ino == second->st_ino) return true;
  return first->st_size == second->st_size && fingerprint_of_file(one) == fingerprint_of_file(other);
}

void copy_entry(const std::string& from, const std::string& to) {
  struct stat status {};
  if (lstat(from.c_str(), &status) != 0) throw_for(from);
  disk::copy(from, to, disk::copy_options::copy_symlinks);
  try_to_give(to, status.st_uid, status.st_gid);
  const std::array times{status.st_atim, status.st_mtim};
  if (utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0) throw_for(to);
}

void restore_entry(const std::string& saved, const std::string& path) {
  const std::string draft = draft_of(path);
  disk::remove(draft);
  if (link(saved.c_str(), draft.c_str()) != 0) copy_entry(saved, draft);
  disk::rename(draft, path);
  disk::remove(draft);  // A rename does nothing if both names are links to one file.
}

void write_whole(const std::string& path, std::string_view content) {
  const std::string draft = draft_of(path);
  const auto replaced = entry_status(path);
  disk::remove(draft);
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
  if (file && replaced && S_ISREG(replaced->st_mode)) {
    try_to_give(draft, replaced->st_uid, replaced->st_gid);
    fchmod(file.get(), replaced->st_mode & ALLPERMS);
  }
  if (file && write_all(file.get(), content) && fsync(file.get()) == 0 && rename(draft.c_str(), path.c_str()) == 0)
    return;
  const int cause = errno;
  unlink(draft.c_str());
  errno = cause;
  throw_for(path);
}

Ownership Ownership::of_directory(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw_for(path);
  return of(status);
}

void Ownership::extend_to(const std::string& path) const {
  const auto status = entry_status(path);
  if (!status || status->st_uid != geteuid()) return;
  const bool is_directory = S_ISDIR(status->st_mode);
  // Replacing a file needs only write permission on its directory.
  const mode_t shared = is_directory ? S_ISGID | 0775 : (status->st_mode & S_IXUSR) != 0 ? 0555 : 0444;
  const mode_t lacking = S_ISLNK(status->st_mode) ? 0 : mode & shared & ~status->st_mode;
  const bool gives = geteuid() == 0 && user != 0;
  const bool serves_a_group = (mode & S_IRGRP) != 0 && (mode & (S_IWGRP | S_IROTH)) != S_IROTH;
  const bool regroups = serves_a_group && status->st_gid != group;
  if (lacking == 0 && !gives && !regroups) return;
  // An installer may have linked the file from its cache, which must keep its own owner and mode.
  if (!is_directory && status->st_nlink > 1 && (lacking != 0 || gives)) {
    disk::remove(draft_of(path));
    copy_entry(path, draft_of(path));
    disk::rename(draft_of(path), path);
  }
  if (gives || regroups) try_to_give(path, gives ? user : status->st_uid, group);
  if (lacking != 0 && chmod(path.c_str(), (status->st_mode & ALLPERMS) | lacking) != 0) throw_for(path);
}

}  // namespace gpuprep
