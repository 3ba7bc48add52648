#include "preload/library/state.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <new>

namespace gpuprep::hooks {

/// The linker defines it. The code lies between it and the variables.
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

std::string_view map_rules(std::string_view library) {
  std::array<char, PATH_MAX> path{};
  snprintf(path.data(), path.size(), "%.*s%s", static_cast<int>(library.rfind('/') + 1), library.data(),
           hooks_rules_name);
  const int file = open(path.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  struct stat info {};
  const auto size = static_cast<size_t>(fstat(file, &info) == 0 ? info.st_size : 0);
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  return start == MAP_FAILED ? std::string_view() : std::string_view(static_cast<const char*>(start), size);
}

SharedLog* attach_log(const char* address) {
  int segment = 0;
  unsigned long long token = 0;
  shmid_ds info{};
  if (sscanf(address, "%d,%llu", &segment, &token) != 2 || shmctl(segment, IPC_STAT, &info) != 0 ||
      info.shm_segsz != sizeof(SharedLog)) {
    return nullptr;
  }
  void* const start = shmat(segment, nullptr, 0);
  if (start == MAP_FAILED) return nullptr;
  if (static_cast<SharedLog*>(start)->token == token) return static_cast<SharedLog*>(start);
  shmdt(start);
  return nullptr;
}

/// In place, since Go and `main`'s third argument read the array that the kernel made.
void remove_entry(const char* value, std::string_view name) {
  char** entry = environ;
  while (*entry != value - name.size() - 1) ++entry;
  for (; *entry != nullptr; ++entry) entry[0] = entry[1];
}

/// So that no program passes the library on to one that cannot load it, on this machine or another. Returns whether it
/// was preloaded.
bool leave_environment(std::string_view library) {
  char* const preload = value_in(environ, "LD_PRELOAD");
  const std::string_view list = preload != nullptr ? preload : "";
  if (!list.ends_with(library)) return false;
  if (list == library) {
    remove_entry(preload, "LD_PRELOAD");
  } else {
    preload[list.size() - library.size() - 1] = '\0';
  }
  if (const char* address = value_in(environ, hooks_variable)) remove_entry(address, hooks_variable);
  return true;
}

__attribute__((constructor)) void start_hooks() {
  const int code = errno;
  if (!leave_environment(state().path)) start_redirecting();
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
  self.job_filter = LogFilter(map_rules(self.path));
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
