// Passes the hooks library on to each new program that can load it. Every hook but `system` and `popen` may run after
// `vfork`, and so uses only the stack.
#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>

#include "model/job_names.h"
#include "preload/library/state.h"

namespace gpuprep::hooks {
namespace {

using List = char* const*;
using Exec = int(const char*, List, List);
using Spawner = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, List, List);

/// Above these limits the hooks are not passed on, since the stack or the kernel's limit on one argument may not
/// suffice.
constexpr size_t entry_limit = 4096;
constexpr size_t text_limit_bytes = 16384;

/// Examining a program, and glibc's own functions, need this much stack.
constexpr size_t stack_margin_bytes = 12288;

/// Whether the stack has room for that margin and so many bytes more. A thread's stack ends in a page that cannot be
/// read, and the main thread's grows to its limit as it is read.
bool has_stack_for(size_t bytes) {
  const size_t needed = bytes + stack_margin_bytes;
  return is_readable(static_cast<const char*>(__builtin_frame_address(0)) - needed, needed);
}

/// Counts the entries. Returns nothing if there are too many, or if one has a bad address, which the kernel must
/// report.
std::optional<size_t> count_entries(List entries) {
  // The pointers and the texts each lie on few pages.
  uintptr_t pointer_page = UINTPTR_MAX;
  uintptr_t text_page = UINTPTR_MAX;
  const auto can_read = [](const void* place, uintptr_t& last_page) {
    const uintptr_t page = reinterpret_cast<uintptr_t>(place) / least_page_bytes;
    return std::exchange(last_page, page) == page || is_readable(place, 1);
  };
  if (entries == nullptr) return 0;
  for (size_t count = 0; count <= entry_limit && can_read(&entries[count], pointer_page); ++count) {
    if (entries[count] == nullptr) return count;
    if (!can_read(entries[count], text_page)) break;
  }
  return std::nullopt;
}

const char* search_path(bool searched) {
  const char* const path = value_in(environ, "PATH");
  return !searched ? nullptr : path != nullptr ? path : "/bin:/usr/bin";
}

/// Where a repair's preloader is named in `LD_PRELOAD`; null if it is not.
const char* preloader_in(List entries) {
  const char* const list = value_in(entries, "LD_PRELOAD");
  return list != nullptr ? std::strstr(list, preloader_name) : nullptr;
}

/// Returns whether the new program needs the hooks and can load them. If `hooks_variable` is set, a nested gpuprep has
/// already chosen the hooks for its command.
bool should_pass_hooks(const char* file, bool searched, List entries) {
  const State& self = state();
  const bool has_work = !self.job_filter.empty() || !self.links.empty() ||
                        value_in(entries, spare_variable) != nullptr || preloader_in(entries) != nullptr;
  if (!has_work || value_in(entries, hooks_variable) != nullptr) return false;
  const int code = errno;
  const bool able = can_preload(file, search_path(searched), self.path, self.loader);
  errno = code;
  return able;
}

/// Calls `start`, without the preloader if the new program's loader would complain of it.
template <typename Start>
int without_hooks(const char* file, bool searched, List entries, size_t count, Start start) {
  const char* const name = preloader_in(entries);
  const int code = errno;
  const bool refuses = name != nullptr && refuses_preloads(file, search_path(searched), state().path);
  errno = code;
  if (!refuses) return start(entries);
  const char* const list = value_in(entries, "LD_PRELOAD");
  const char* const entry = list - std::strlen("LD_PRELOAD=");
  const char* first = name;
  while (first > list && first[-1] != ':' && first[-1] != ' ') --first;
  const char* rest = name + std::strlen(preloader_name);
  rest += *rest != '\0' ? 1 : 0;
  auto* const shorter = static_cast<char*>(alloca(std::strlen(entry) + 1));
  stpcpy(std::copy(entry, first, shorter), rest);
  auto** const changed = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  char** end = changed;
  for (size_t i = 0; i < count; ++i) {
    if (entries[i] != entry || first != list || *rest != '\0') *end++ = entries[i] == entry ? shorter : entries[i];
  }
  *end = nullptr;
  return start(changed);
}

/// Calls `start` with the environment that the new program is to get.
template <typename Start>
int with_hooks(const char* file, bool searched, List entries, Start start) {
  constexpr std::string_view name = "LD_PRELOAD";
  State& self = state();
  const auto counted = self.sandboxed ? std::nullopt : count_entries(entries);
  if (!counted) return start(entries);
  size_t count = *counted;
  const char* const others = value_in(entries, name);
  const size_t others_size = others != nullptr ? std::strlen(others) : 0;
  const size_t preload_bytes = name.size() + others_size + std::strlen(self.path) + 3;
  const size_t list_bytes = (count + 3) * sizeof(char*);
  if (others_size > text_limit_bytes || !has_stack_for(preload_bytes + list_bytes)) return start(entries);
  if (!should_pass_hooks(file, searched, entries)) return without_hooks(file, searched, entries, count, start);

  std::array<char, 32> padding{};
  stpcpy(stpcpy(padding.data(), hooks_padding_variable), "=");
  auto* const preload = static_cast<char*>(alloca(preload_bytes));
  char* const list = stpcpy(preload, "LD_PRELOAD=");
  stpcpy(others != nullptr ? stpcpy(stpcpy(list, others), ":") : list, self.path);
  auto** const changed = static_cast<char**>(alloca(list_bytes));
  for (size_t i = 0; i < count; ++i)
    changed[i] = others != nullptr && entries[i] == others - name.size() - 1 ? preload : entries[i];
  changed[count++] = others == nullptr ? preload : padding.data();
  changed[count++] = self.variable_entry.data();
  changed[count] = nullptr;
  return start(changed);
}

int exec(const char* file, bool searched, List arguments, List entries) {
  Exec* const start = next<Exec>(searched ? Function::execvpe : Function::execve);
  return with_hooks(file, searched, entries, [&](List changed) { return start(file, arguments, changed); });
}

/// Implements `execl`, `execle` and `execlp`, whose arguments end with a null pointer that the environment may follow.
int exec_listed(const char* file, bool searched, bool has_environment, const char* first, va_list rest) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  for (const char* argument = first; argument != nullptr; argument = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** const arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  for (size_t i = 0; i < count; ++i) arguments[i] = i == 0 ? const_cast<char*>(first) : va_arg(rest, char*);
  return exec(file, searched, arguments, has_environment ? va_arg(rest, List) : environ);
}

/// glibc's `system` and `popen` start their shell without calling a hooked function. So that shell is told to preload
/// the library and exec a second shell, which runs the command.
template <typename Start>
auto in_hooked_shell(const char* command, Start start) {
  const State& self = state();
  const size_t length = !self.sandboxed && is_readable(command, 1) ? std::strlen(command) : 0;
  // Whether the shell takes a leading sign for an option depends on the release of glibc.
  if (length == 0 || length > text_limit_bytes || command[0] == '-' || command[0] == '+' || !has_stack_for(0) ||
      !should_pass_hooks("/bin/sh", false, environ)) {
    return start(command);
  }
  const size_t size = 4 * length + std::strlen(self.path) + self.variable_entry.size() + 160;
  auto* const script = static_cast<char*>(std::malloc(size));
  if (script == nullptr) return start(command);
  char* end = script +
              snprintf(script, size,
                       "export ${LD_PRELOAD+%s=} LD_PRELOAD=\"${LD_PRELOAD+$LD_PRELOAD:}\"'%s' '%s'; exec /bin/sh -c '",
                       hooks_padding_variable, self.path, self.variable_entry.data());
  for (const char c : std::string_view(command)) end = c == '\'' ? stpcpy(end, "'\\''") : std::fill_n(end, 1, c);
  stpcpy(end, "' sh");
  const auto result = start(script);
  std::free(script);
  return result;
}

}  // namespace

int hook_execve(const char* path, List arguments, List entries) GPUPREP_HOOK(execve);
int hook_execve(const char* path, List arguments, List entries) { return exec(path, false, arguments, entries); }

int hook_execv(const char* path, List arguments) GPUPREP_HOOK(execv);
int hook_execv(const char* path, List arguments) { return exec(path, false, arguments, environ); }

int hook_execvpe(const char* file, List arguments, List entries) GPUPREP_HOOK(execvpe);
int hook_execvpe(const char* file, List arguments, List entries) { return exec(file, true, arguments, entries); }

int hook_execvp(const char* file, List arguments) GPUPREP_HOOK(execvp);
int hook_execvp(const char* file, List arguments) { return exec(file, true, arguments, environ); }

#define GPUPREP_EXEC_LISTED(name, searched, has_environment)                      \
  int hook_##name(const char* file, const char* first, ...) GPUPREP_HOOK(name);   \
  int hook_##name(const char* file, const char* first, ...) {                     \
    va_list rest;                                                                 \
    va_start(rest, first);                                                        \
    const int result = exec_listed(file, searched, has_environment, first, rest); \
    va_end(rest);                                                                 \
    return result;                                                                \
  }
GPUPREP_EXEC_LISTED(execl, false, false)
GPUPREP_EXEC_LISTED(execle, false, true)
GPUPREP_EXEC_LISTED(execlp, true, false)

#define GPUPREP_SPAWN(name, searched)                                                           \
  Spawner hook_##name GPUPREP_HOOK(name);                                                       \
  int hook_##name(pid_t* pid, const char* file, const posix_spawn_file_actions_t* actions,      \
                  const posix_spawnattr_t* attributes, List arguments, List entries) {          \
    return with_hooks(file, searched, entries, [&](List changed) {                              \
      return next<Spawner>(Function::name)(pid, file, actions, attributes, arguments, changed); \
    });                                                                                         \
  }
GPUPREP_SPAWN(posix_spawn, false)
GPUPREP_SPAWN(posix_spawnp, true)

int hook_system(const char* command) GPUPREP_HOOK(system);
int hook_system(const char* command) { return in_hooked_shell(command, next<int(const char*)>(Function::system)); }

FILE* hook_popen(const char* command, const char* mode) GPUPREP_HOOK(popen);
FILE* hook_popen(const char* command, const char* mode) {
  return in_hooked_shell(command, [&](const char* script) {
    return next<FILE*(const char*, const char*)>(Function::popen)(script, mode);
  });
}

}  // namespace gpuprep::hooks
