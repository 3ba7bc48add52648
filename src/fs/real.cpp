#include "fs/real.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

namespace gpuprep {
namespace {

struct OpenFile {
  Descriptor descriptor;
  size_t size_bytes;
};

Result<OpenFile> open_regular(const std::string& path) {
  Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat info {};
  if (!descriptor || fstat(descriptor.get(), &info) != 0) return fail_system("read", path);
  if (!S_ISREG(info.st_mode)) return fail("cannot read {}: it is not a regular file", path);
  return OpenFile{std::move(descriptor), static_cast<size_t>(info.st_size)};
}

class RealFilesystem : public Filesystem {
 public:
  Result<FileStatus> status(const std::string& path) const override {
    struct stat info {};
    if (stat(path.c_str(), &info) != 0) return fail_system("find", path);
    FileKind kind = FileKind::other;
    if (S_ISREG(info.st_mode)) kind = FileKind::regular;
    if (S_ISDIR(info.st_mode)) kind = FileKind::directory;
    if (S_ISFIFO(info.st_mode)) kind = FileKind::fifo;
    const int64_t changed = int64_t{info.st_ctim.tv_sec} * 1000000000 + info.st_ctim.tv_nsec;
    return FileStatus{kind,   {info.st_dev, info.st_ino}, static_cast<uint64_t>(info.st_size), info.st_uid, info.st_gid,
                      changed};
  }

  Result<void> access(const std::string& path, int mode) const override {
    if (::access(path.c_str(), mode) != 0) return fail_system("open", path);
    return {};
  }

  Result<std::string> read_start(const std::string& path, size_t count_bytes) const override {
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

  Result<Mapping> map(const std::string& path, uint64_t offset, uint64_t count_bytes) const override {
    const auto file = open_regular(path);
    if (!file) return failure_of(file);
    const size_t size = std::min(count_bytes, file->size_bytes - std::min(offset, file->size_bytes));
    if (size == 0) return Mapping();
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file->descriptor.get(), static_cast<off_t>(offset));
    if (start == MAP_FAILED) return fail_system("map", path);
    // A few scattered pages are wanted; read-ahead would fetch megabytes around each from a shared disk.
    if (size > 256 << 10U) madvise(start, size, MADV_RANDOM);
    return Mapping{{static_cast<const char*>(start), size}, {start, [size](void* pages) { munmap(pages, size); }}};
  }

  Result<PartReader> open_parts(const std::string& path) const override {
    auto opened = open_regular(path);
    if (!opened) return failure_of(opened);
    return [file = std::make_shared<OpenFile>(std::move(*opened))](uint64_t offset, size_t count_bytes) {
      std::string part(std::min(count_bytes, file->size_bytes - std::min(offset, file->size_bytes)), '\0');
      const ssize_t count = pread(file->descriptor.get(), part.data(), part.size(), static_cast<off_t>(offset));
      part.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
      return part;
    };
  }

  void release_pages(const Mapping& mapping) const override {
    if (mapping.owner) madvise(const_cast<char*>(mapping.bytes.data()), mapping.bytes.size(), MADV_DONTNEED);
  }

  Result<Strings> list(const std::string& directory) const override {
    const std::unique_ptr<DIR, int (*)(DIR*)> handle(opendir(directory.c_str()), closedir);
    if (!handle) return fail_system("list", directory);
    Strings names;
    while (const dirent* entry = readdir(handle.get())) {
      const std::string_view found = entry->d_name;
      if (found != "." && found != "..") names.emplace_back(found);
    }
    std::sort(names.begin(), names.end());
    return names;
  }

  std::optional<std::string> link_target(const std::string& path) const override {
    std::array<char, PATH_MAX> buffer{};
    const ssize_t length = readlink(path.c_str(), buffer.data(), buffer.size());
    if (length < 0) return std::nullopt;
    return std::string(buffer.data(), static_cast<size_t>(length));
  }

  std::string real_path(const std::string& path) const override {
    // The kernel names an open file in one look-up, where realpath(3) makes one for each component.
    if (const Descriptor handle(open(path.c_str(), O_PATH | O_CLOEXEC)); handle) {
      const auto named = link_target(formatted("/proc/self/fd/{}", handle.get()));
      if (named && named->starts_with('/') && !named->ends_with(" (deleted)")) return *named;
    }
    std::array<char, PATH_MAX> buffer{};
    return realpath(path.c_str(), buffer.data()) != nullptr ? buffer.data() : path;
  }

  std::string working_directory() const override {
    std::array<char, PATH_MAX> buffer{};
    return getcwd(buffer.data(), buffer.size()) != nullptr ? buffer.data() : "/proc/self/cwd";
  }
};

}  // namespace

const Filesystem& real_filesystem() {
  // It is never destroyed, since a thread of the host program may still be using it at exit.
  static const auto* const files = new RealFilesystem;
  return *files;
}

Result<ChunkReader> open_input(const std::string& path) {
  const bool is_standard = path == "-";
  const auto file =
      std::make_shared<Descriptor>(is_standard ? -1 : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!is_standard && !*file) return fail_system("read", path);
  return
      [file, is_standard, path, buffer = std::string(size_t{64} << 10U, '\0')]() mutable -> Result<std::string_view> {
        pollfd source{is_standard ? STDIN_FILENO : file->get(), POLLIN, 0};
        while (true) {
          const ssize_t count = read(source.fd, buffer.data(), buffer.size());
          if (count >= 0) return std::string_view(buffer.data(), static_cast<size_t>(count));
          if (errno != EAGAIN && errno != EINTR) return fail_system("read", is_standard ? "standard input" : path);
          poll(&source, 1, -1);
        }
      };
}

Result<void> read_input(const std::string& path, const std::function<Result<void>(std::string_view)>& sink) {
  const auto next = open_input(path);
  if (!next) return failure_of(next);
  while (true) {
    const auto chunk = (*next)();
    if (!chunk) return failure_of(chunk);
    if (chunk->empty()) return {};
    if (auto taken = sink(*chunk); !taken) return taken;
  }
}

}  // namespace gpuprep
