#include "preload/library/state.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <new>

namespace gpuprep::hooks {

/// The linker defines this symbol at the library's start. The library's code lies between it and the library's
/// variables.
extern const char library_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));

namespace {

void find_next_functions(State& self) {
  for (size_t i = 0; i < function_names.size(); ++i) {
    // Before glibc 2.36, `dlsym` gives the oldest version of a function, and these two have an obsolete one.
    const bool versioned = std::string_view(function_names[i]).starts_with("posix_spawn");
    void* const current = versioned ? dlvsym(RTLD_NEXT, function_names[i], "GLIBC_2.15") : nullptr;
    self.next[i] = current != nullptr ? current : dlsym(RTLD_NEXT, function_names[i]);
    // A library that wraps `dlsym`, as those that virtualise a GPU do, searches from itself and so finds this one's.
    if (self.next[i] >= static_cast<const void*>(library_start) && self.next[i] < static_cast<const void*>(&self))
      self.next[i] = dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), function_names[i]);
  }
}

/// The content of a file beside the library.
std::string_view map_file(std::string_view library, const char* name) {
  std::array<char, PATH_MAX> path{};
  snprintf(path.data(), path.size(), "%.*s%s", static_cast<int>(library.rfind('/') + 1), library.data(), name);
  const int file = open(path.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  struct stat info {};
  const auto size = static_cast<size_t>(fstat(file, &info) == 0 ? info.st_size : 0);
  void* const start = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  return start == MAP_FAILED ? std::string_view() : std::string_view(static_cast<const char*>(start), size);
}

SharedLog* attach_log(const char* address) {
  int pid = 0;
  int descriptor = 0;
  unsigned long long device = 0;
  unsigned long long inode = 0;
  if (sscanf(address, "%d,%d,%llu,%llu", &pid, &descriptor, &device, &inode) != 4) return nullptr;
  std::array<char, 48> path{};
  snprintf(path.data(), path.size(), "/proc/%d/fd/%d", pid, descriptor);
  // In another PID namespace, or once the supervisor has gone, the path may lead to any other file.
  struct stat info {};
  const auto is_log = [&] {
    return info.st_dev == device && info.st_ino == inode && info.st_size == sizeof(SharedLog);
  };
  const int file = stat(path.data(), &info) == 0 && is_log() ? open(path.data(), O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return nullptr;
  void* const start = fstat(file, &info) == 0 && is_log()
                          ? mmap(nullptr, sizeof(SharedLog), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                          : MAP_FAILED;
  close(file);
  return start == MAP_FAILED ? nullptr : static_cast<SharedLog*>(start);
}

size_t entry_count() {
  size_t count = 0;
  while (environ[count] != nullptr) ++count;
  return count;
}

/// Removes a variable in place, since Go's runtime and `main`'s third argument read the array that the kernel made.
void remove_entry(std::string_view name) {
  const char* const value = value_in(environ, name);
  if (value == nullptr) return;
  char** entry = environ;
  while (*entry != value - name.size() - 1) ++entry;
  for (; *entry != nullptr; ++entry) entry[0] = entry[1];
}

bool is_preloaded(std::string_view library) {
  const char* const list = value_in(environ, "LD_PRELOAD");
  return list != nullptr && std::string_view(list).ends_with(library);
}

/// Removes the library from the environment, so that no program passes it on to one that cannot load it, on this
/// machine or another.
void leave_environment(std::string_view library) {
  const size_t before = entry_count();
  char* const list = value_in(environ, "LD_PRELOAD");
  if (list == library) {
    remove_entry("LD_PRELOAD");
  } else {
    list[std::strlen(list) - library.size() - 1] = '\0';
  }
  remove_entry(hooks_variable);
  remove_entry(hooks_padding_variable);
  // Some runtimes look for the auxiliary vector right after the array's end. It cannot be moved, since glibc has its
  // address, so the gap becomes an entry that they skip.
  if (const size_t after = entry_count(); after + 2 == before)
    environ[after + 1] = reinterpret_cast<char*>(AT_IGNORE);  // NOLINT(performance-no-int-to-ptr)
}

__attribute__((constructor)) void start_hooks() {
  const int code = errno;
  if (is_preloaded(state().path)) {
    leave_environment(state().path);
  } else {
    start_redirecting();
  }
  errno = code;
}

}  // namespace

constinit State process_state;

void prepare_state() {
  const int code = errno;
  State& self = process_state;
  find_next_functions(self);
  self.ready = true;
  Dl_info library{};
  if (dladdr(&self, &library) != 0) self.path = library.dli_fname;
  self.loader = own_loader();
  find_standard_error(is_preloaded(self.path));
  self.links = map_file(self.path, hooks_links_name);
  self.job_filter = LogFilter(map_file(self.path, hooks_rules_name));
  if (!self.job_filter.empty()) self.filter = &self.job_filter;
  const char* const given = value_in(environ, hooks_variable);
  const char* const address = given != nullptr ? given : "";
  snprintf(self.variable_entry.data(), self.variable_entry.size(), "%s=%s", hooks_variable, address);
  self.log = attach_log(address);
  errno = code;
}

char* value_in(char* const* entries, std::string_view name) {
  for (; entries != nullptr && *entries != nullptr; ++entries) {
    if (std::strncmp(*entries, name.data(), name.size()) == 0 && (*entries)[name.size()] == '=')
      return *entries + name.size() + 1;
  }
  return nullptr;
}

bool is_readable(const void* start, size_t size) {
  const auto first = reinterpret_cast<uintptr_t>(start);
  const int code = errno;
  bool readable = first + size >= first;
  for (uintptr_t page = first - first % least_page_bytes; readable && page < first + size; page += least_page_bytes) {
    // The kernel copies the set of signals before it finds that no such operation exists, so this changes nothing.
    constexpr size_t kernel_set_bytes = 8;
    readable = syscall(SYS_rt_sigprocmask, -1, page, nullptr, kernel_set_bytes) != 0 && errno == EINVAL;
  }
  errno = code;
  return readable;
}

void set_rules(const char* rules, size_t size) GPUPREP_HOOK(gpuprep_hooks_set_rules_1);
void set_rules(const char* rules, size_t size) {
  State& self = state();
  // Never freed, since another thread may be inside the filter that this replaces.
  char* const memory = size > 0 ? static_cast<char*>(std::malloc(sizeof(LogFilter) + size)) : nullptr;
  if (memory == nullptr) {
    self.filter = self.job_filter.empty() ? nullptr : &self.job_filter;
    return;
  }
  std::memcpy(memory + sizeof(LogFilter), rules, size);
  self.filter = new (memory) LogFilter({memory + sizeof(LogFilter), size});
}

/// All that `std::string_view` needs of the C++ runtime, which is not linked.
[[noreturn]] void out_of_range() __asm__("_ZSt24__throw_out_of_range_fmtPKcz");
void out_of_range() { std::abort(); }

}  // namespace gpuprep::hooks
