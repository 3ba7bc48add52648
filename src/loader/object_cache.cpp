#include "loader/object_cache.h"

#include "base/bytes.h"
#include "loader/ld_cache.h"
#include "loader/platform.h"

namespace gpuprep {

ObjectFile::ObjectFile(const Filesystem& files, std::string path, const Platform& platform)
    : files_(&files), path_(std::move(path)) {
  const auto found = files.status(path_);
  status = found.value_or(FileStatus());
  error = found ? 0 : found.error().system_code;
  if (status.kind != FileKind::regular) return;
  elf.emplace([this](uint64_t offset, uint64_t count) { return bytes(offset, count); }, status.size_bytes,
              cpu_codes(platform).elf_machine);
  error = map_error_;
  if (error != 0) elf.reset();
  // Only Debian's loader, which is patched for several processors in one system, looks at the processor first.
  if (elf && elf->fit == ElfFit::foreign && elf->has_odd_identity() &&
      !contains(files.real_path(platform.loader), "-linux-gnu/"))
    elf->fit = ElfFit::refused;
}

std::string_view ObjectFile::bytes(uint64_t offset, uint64_t count) const {
  constexpr uint64_t step = uint64_t{4} << 20U;
  if (offset >= status.size_bytes || map_error_ != 0) return {};
  const uint64_t end = offset + std::min(count, status.size_bytes - offset);
  for (const auto& [start, window] : windows_) {
    if (start <= offset && end <= start + window.bytes.size()) return slice(window.bytes, offset - start, end - offset);
  }
  const uint64_t start = offset / step * step;
  const auto window = files_->map(path_, start, (end - start + step - 1) / step * step);
  if (!window) {
    map_error_ = window.error().system_code != 0 ? window.error().system_code : EIO;
    return {};
  }
  return slice(windows_.emplace_back(start, *window).second.bytes, offset - start, end - offset);
}

void ObjectFile::release_pages() const {
  for (const auto& [start, window] : windows_) files_->release_pages(window);
}

ObjectCache::ObjectCache(const Filesystem& files, Platform platform) : files_(files), platform_(std::move(platform)) {
  // They came with glibc 2.33, and Red Hat has taken them into its 2.28.
  if (platform_.glibc < Version{2, 33} && !file(platform_.loader).has_text("glibc-hwcaps")) platform_.hwcaps.clear();
}

const ObjectFile& ObjectCache::file(const std::string& path) {
  return *memoized(by_path_, path, [&] {
    const auto status = files_.status(path);
    if (status && by_identity_.contains(status->identity)) return by_identity_[status->identity];
    if (!status && status.error().system_code == ENOENT && absent_) return absent_;
    auto fresh = std::make_shared<ObjectFile>(files_, path, platform_);
    if (fresh->error == ENOENT) absent_ = fresh;
    if (status) by_identity_[status->identity] = fresh;
    // To read one header, a kernel with large folios maps megabytes of the file.
    fresh->release_pages();
    return fresh;
  });
}

const Strings& ObjectCache::searched_in(const std::string& directory) {
  return memoized(searched_, directory, [&] {
    Strings directories;
    if (!files_.is_directory(directory)) return directories;
    if (files_.exists(directory + "/glibc-hwcaps")) {
      for (const std::string& name : platform_.hwcaps) directories.push_back(directory + "/glibc-hwcaps/" + name);
    }
    if (platform_.glibc < Version{2, 37}) {
      const std::string cpu = "/" + platform_.cpu;
      if (files_.exists(directory + "/tls")) append(directories, {directory + "/tls" + cpu, directory + "/tls"});
      if (files_.exists(directory + cpu)) directories.push_back(directory + cpu);
    }
    directories.push_back(directory);
    return directories;
  });
}

const Strings& ObjectCache::cached(const std::string& path, const std::string& soname) {
  return memoized(cached_, path + "/" + soname, [&] {
    const auto map = [&] { return files_.map(path, 0, UINT64_MAX).value_or(Mapping()); };
    return cached_paths(memoized(ld_caches_, path, map).bytes, soname, platform_);
  });
}

}  // namespace gpuprep
