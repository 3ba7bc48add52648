#include "loader/store.h"

#include <gnu/libc-version.h>

#include "base/version.h"
#include "loader/ld_cache.h"

namespace gpuprep {
namespace {

std::optional<Version> glibc_version() { return Version::parse(gnu_get_libc_version()); }

/// The `glibc-hwcaps` subdirectories for this processor, the best first.
Strings capability_directories() {
  Strings names;
#if defined(__x86_64__)
  if (glibc_version() < Version{2, 33}) return names;
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) names.emplace_back("x86-64-v4");
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) names.emplace_back("x86-64-v3");
  if (__builtin_cpu_supports("sse4.2")) names.emplace_back("x86-64-v2");
#endif
  return names;
}

template <typename Value, typename Compute>
const Value& remembered(std::map<std::string, Value>& known, const std::string& key, Compute compute) {
  const auto found = known.find(key);
  return found != known.end() ? found->second : known.emplace(key, compute()).first->second;
}

}  // namespace

const StoredFile& FileStore::file(const std::string& path) {
  return *remembered(files_, path, [&] {
    auto stored = std::make_shared<StoredFile>();
    const auto status = real_filesystem().status(path);
    if (!status) {
      stored->error = status.error().system_code;
      return stored;
    }
    const auto [known, fresh] = identities_.emplace(status->identity, stored);
    if (!fresh) return known->second;
    stored->status = *status;
    if (status->kind != FileKind::regular) return stored;
    if (auto mapping = real_filesystem().map(path, 0, UINT64_MAX)) {
      stored->mapping = std::move(*mapping);
      stored->elf.emplace(stored->mapping->bytes);
      stored->shed();
    } else {
      stored->error = mapping.error().system_code == 0 ? EIO : mapping.error().system_code;
    }
    return stored;
  });
}

const std::string& FileStore::real_path(const std::string& path) {
  return remembered(real_paths_, path, [&] { return real_filesystem().real_path(path); });
}

const Strings& FileStore::names_in(const std::string& directory) {
  return remembered(listings_, directory, [&] { return real_filesystem().names_in(directory); });
}

const Strings& FileStore::searched_in(const std::string& directory) {
  return remembered(searched_, directory, [&] {
    Strings directories;
    if (!real_filesystem().is_directory(directory)) return directories;
    if (real_filesystem().exists(directory + "/glibc-hwcaps")) {
      for (const std::string& name : capability_directories())
        directories.push_back(directory + "/glibc-hwcaps/" + name);
    }
    if (glibc_version() < Version{2, 37}) {
      if (real_filesystem().exists(directory + "/tls"))
        append(directories, {directory + "/tls/x86_64", directory + "/tls"});
      if (real_filesystem().exists(directory + "/x86_64")) directories.push_back(directory + "/x86_64");
    }
    directories.push_back(directory);
    return directories;
  });
}

const Strings& FileStore::cached(const std::string& soname) {
  return remembered(cached_, soname, [&] {
    if (!cache_) cache_.emplace(real_filesystem().map("/etc/ld.so.cache", 0, UINT64_MAX));
    return *cache_ ? cached_paths((*cache_)->bytes, soname, capability_directories()) : Strings();
  });
}

}  // namespace gpuprep
