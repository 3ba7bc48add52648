#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <memory>

namespace gpuprep::files {
namespace {

Status status_from(const struct stat& info) {
  Kind kind = Kind::other;
  if (S_ISREG(info.st_mode)) kind = Kind::regular;
  if (S_ISDIR(info.st_mode)) kind = Kind::directory;
  if (S_ISFIFO(info.st_mode)) kind = Kind::fifo;
  return {kind,        {info.st_dev, info.st_ino}, static_cast<uint64_t>(info.st_size),
          info.st_uid, info.st_mode & 07777U,      info.st_mtime};
}

struct OpenFile {
  Descriptor descriptor;
  size_t size_bytes;
};

Result<OpenFile> open_regular(const std::string& path) {
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat info {};
  if (!descriptor || fstat(descriptor.get(), &info) != 0) return fail_system("read", path);
  if (!S_ISREG(info.st_mode)) return fail("cannot read {}: it is not a regular file", path);
  return OpenFile{std::move(descriptor), static_cast<size_t>(info.st_size)};
}

bool is_kind(const std::string& path, Kind kind) {
  const auto found = status(path);
  return found && found->kind == kind;
}

}  // namespace

Result<Status> status(const std::string& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0) return fail_system("find", path);
  return status_from(info);
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }
bool is_directory(const std::string& path) { return is_kind(path, Kind::directory); }
bool is_file(const std::string& path) { return is_kind(path, Kind::regular); }
bool is_executable(const std::string& path) { return access(path.c_str(), X_OK) == 0 && is_file(path); }

bool same_file(const std::string& one, const std::string& other) {
  if (one == other) return true;
  const auto first = status(one);
  const auto second = status(other);
  return first && second && first->identity == second->identity;
}

Result<void> check_read_write(const std::string& path) {
  if (access(path.c_str(), R_OK | W_OK) != 0) return fail_system("open", path);
  return {};
}

Result<std::string> read_start(const std::string& path, size_t count_bytes) {
  const auto file = open_regular(path);
  if (!file) return failure_of(file);
  std::string text;
  // Files in /proc and /sys do not know their size, so only a read of nothing ends those.
  const size_t step = std::max<size_t>(file->size_bytes + 1, 16384);
  while (text.size() < count_bytes) {
    const size_t held = text.size();
    text.resize(held + std::min(step, count_bytes - held));
    const ssize_t count = ::read(file->descriptor.get(), text.data() + held, text.size() - held);
    if (count < 0 && errno != EINTR) return fail_system("read", path);
    text.resize(held + static_cast<size_t>(std::max<ssize_t>(count, 0)));
    if (count == 0 || (count > 0 && text.size() == file->size_bytes)) break;
  }
  return text;
}

Result<std::string> read(const std::string& path, size_t limit_bytes) {
  auto text = read_start(path, limit_bytes + 1);
  if (text && text->size() > limit_bytes) return fail("cannot read {}: it is longer than {} bytes", path, limit_bytes);
  return text;
}

Result<Descriptor> open_input(const std::string& path) {
  Descriptor descriptor(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                    : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat info {};
  if (!descriptor || fstat(descriptor.get(), &info) != 0) {
    return fail_system("read", path == "-" ? std::string_view("standard input") : path);
  }
  if (S_ISDIR(info.st_mode)) return fail_system("read", path, EISDIR);
  return descriptor;
}

Strings list(const std::string& directory) {
  Strings names;
  const std::unique_ptr<DIR, int (*)(DIR*)> handle(opendir(directory.c_str()), closedir);
  if (!handle) return names;
  while (const dirent* entry = readdir(handle.get())) {
    const std::string_view found = entry->d_name;
    if (found != "." && found != "..") names.emplace_back(found);
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::optional<std::string> link_target(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  const ssize_t length = readlink(path.c_str(), buffer.data(), buffer.size());
  if (length < 0) return std::nullopt;
  return std::string(buffer.data(), static_cast<size_t>(length));
}

std::string real_path(const std::string& path) {
  // The kernel names an open file in one look-up, where realpath(3) makes one for each component.
  if (const Descriptor handle(::open(path.c_str(), O_PATH | O_CLOEXEC)); handle) {
    const auto named = link_target(formatted("/proc/self/fd/{}", handle.get()));
    if (named && named->starts_with('/') && !named->ends_with(" (deleted)")) return *named;
  }
  std::array<char, PATH_MAX> buffer{};
  return realpath(path.c_str(), buffer.data()) != nullptr ? buffer.data() : path;
}

std::string absolute(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  if (path.starts_with('/') || getcwd(buffer.data(), buffer.size()) == nullptr) return path;
  return buffer.data() + ("/" + path);
}

std::string tidy(const std::string& path) {
  Strings kept;
  bool folded = false;
  for (std::string& part : words(absolute(path), "/")) {
    if (part == "..") {
      folded = true;
      if (!kept.empty()) kept.pop_back();
    } else if (part != ".") {
      kept.push_back(std::move(part));
    }
  }
  std::string result = "/" + join(kept, "/");
  if (folded && !same_file(result, path) && exists(path)) return real_path(parent(path)) + "/" + name(path);
  return result;
}

std::string parent(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

Result<Mapping> Mapping::open(const std::string& path) {
  const auto file = open_regular(path);
  if (!file) return failure_of(file);
  if (file->size_bytes == 0) return Mapping({});
  void* start = mmap(nullptr, file->size_bytes, PROT_READ, MAP_PRIVATE, file->descriptor.get(), 0);
  if (start == MAP_FAILED) return fail_system("map", path);
  // A few scattered pages of a gigabyte are wanted; read-ahead would fetch megabytes around each from a shared disk.
  madvise(start, file->size_bytes, MADV_RANDOM);
  return Mapping({static_cast<const char*>(start), file->size_bytes});
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void Mapping::shed() const {
  if (!bytes_.empty()) madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

}  // namespace gpuprep::files
