// Sources: ld.so(8), execve(2), and AsanCheckDynamicRTPrereqs in compiler-rt's asan_linux.cpp.
#include "preload/target.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstring>
#include <string_view>

namespace gpuprep {
namespace {

/// The kernel reads no more of a `#!` line. The last byte stays NUL.
using ShortText = std::array<char, 257>;
constexpr int script_depth_limit = 4;

enum class ProgramKind { same_loader, refuses_preloads, other };

template <typename Value>
bool read_value(int file, uint64_t offset, Value& value) {
  return pread(file, &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

ShortText text_at(int file, uint64_t offset) {
  ShortText text{};
  return pread(file, text.data(), text.size() - 1, static_cast<off_t>(offset)) > 0 ? text : ShortText();
}

/// The first program header that passes a test; one of type `PT_NULL` if none does.
template <typename Test>
ElfW(Phdr) find_segment(int file, const ElfW(Ehdr) & header, Test test) {
  ElfW(Phdr) segment{};
  for (size_t i = 0; i < header.e_phnum && read_value(file, header.e_phoff + i * sizeof segment, segment); ++i) {
    if (test(segment)) return segment;
  }
  return {};
}

bool needs_sanitizer_first(int file, const ElfW(Ehdr) & header) {
  const auto dynamic = find_segment(file, header, [](const auto& one) { return one.p_type == PT_DYNAMIC; });
  uint64_t strings = 0;
  uint64_t first_needed = 0;
  ElfW(Dyn) entry{};
  for (uint64_t at = 0; (strings == 0 || first_needed == 0) && at < dynamic.p_filesz &&
                        read_value(file, dynamic.p_offset + at, entry) && entry.d_tag != DT_NULL;
       at += sizeof entry) {
    if (entry.d_tag == DT_STRTAB) strings = entry.d_un.d_ptr;
    if (entry.d_tag == DT_NEEDED && first_needed == 0) first_needed = entry.d_un.d_val;
  }
  const auto load = find_segment(
      file, header, [&](const auto& one) { return one.p_type == PT_LOAD && strings - one.p_vaddr < one.p_filesz; });
  const ShortText name = text_at(file, load.p_offset + (strings - load.p_vaddr) + first_needed);
  return std::strstr(name.data(), "libasan.so") != nullptr || std::strstr(name.data(), "libclang_rt.asan") != nullptr;
}

ProgramKind kind_of_elf(int file, LoaderIdentity loader) {
  ElfW(Ehdr) header{};
  if (!read_value(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return ProgramKind::other;
  if (header.e_ident[EI_CLASS] != (sizeof(void*) == 8 ? ELFCLASS64 : ELFCLASS32)) return ProgramKind::refuses_preloads;
  const auto interpreter = find_segment(file, header, [](const auto& one) { return one.p_type == PT_INTERP; });
  if (interpreter.p_type != PT_INTERP) return ProgramKind::other;
  if (needs_sanitizer_first(file, header)) return ProgramKind::refuses_preloads;
  struct stat info {};
  const bool same = stat(text_at(file, interpreter.p_offset).data(), &info) == 0 && info.st_dev == loader.device &&
                    info.st_ino == loader.inode;
  return same ? ProgramKind::same_loader : ProgramKind::other;
}

ProgramKind kind_of_file(const char* path, LoaderIdentity loader, int depth) {
  struct stat info {};
  if (depth > script_depth_limit || stat(path, &info) != 0 || !S_ISREG(info.st_mode) ||
      (info.st_mode & (S_ISUID | S_ISGID)) != 0) {
    return ProgramKind::other;
  }
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return ProgramKind::other;
  ShortText start = text_at(file, 0);
  const bool script = start[0] == '#' && start[1] == '!';
  const ProgramKind direct = script ? ProgramKind::other : kind_of_elf(file, loader);
  close(file);
  if (!script) return direct;
  char* const interpreter = &start[2] + std::strspn(&start[2], " \t");
  interpreter[std::strcspn(interpreter, " \t\n")] = '\0';
  return kind_of_file(interpreter, loader, depth + 1);
}

ProgramKind kind_of_program(const char* file, const char* directories, LoaderIdentity loader) {
  if (directories == nullptr || std::strchr(file, '/') != nullptr) return kind_of_file(file, loader, 0);
  const std::string_view name = file;
  const std::string_view search_path = directories;
  std::array<char, PATH_MAX> path{};
  for (size_t begin = 0; begin <= search_path.size();) {
    const std::string_view directory = search_path.substr(begin, search_path.find(':', begin) - begin);
    begin += directory.size() + 1;
    if (directory.size() + name.size() + 2 > path.size()) continue;
    size_t length = directory.copy(path.data(), directory.size());
    if (length > 0) path[length++] = '/';
    path[length + name.copy(&path[length], name.size())] = '\0';
    struct stat info {};
    if (stat(path.data(), &info) == 0 && S_ISREG(info.st_mode) && access(path.data(), X_OK) == 0)
      return kind_of_file(path.data(), loader, 0);
  }
  return ProgramKind::other;
}

}  // namespace

LoaderIdentity own_loader() {
  Dl_info loader{};
  struct stat info {};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0 || stat(loader.dli_fname, &info) != 0)
    return {};
  return {info.st_dev, info.st_ino};
}

bool can_preload(const char* file, const char* search_path, const char* library, LoaderIdentity loader) {
  if (file == nullptr || getuid() != geteuid() || getgid() != getegid()) return false;
  // X_OK also fails on a file system that is mounted noexec.
  return kind_of_program(file, search_path, loader) == ProgramKind::same_loader && access(library, R_OK | X_OK) == 0;
}

bool refuses_preloads(const char* file, const char* search_path, const char* library) {
  return file != nullptr &&
         (access(library, R_OK) != 0 || kind_of_program(file, search_path, {}) == ProgramKind::refuses_preloads);
}

}  // namespace gpuprep
