// Hands the library on to each new program that can take it. All but `system` and `popen` may follow `vfork`, so they
// use only the stack.
#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "model/preloader.h"
#include "model/shares.h"
#include "preload/library/state.h"

namespace gpuprep::hooks {
namespace {

using List = char* const*;
using Exec = int(const char*, List, List);
using Spawner = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, List, List);

/// Beyond these the stack, or the limit on one argument, may not suffice.
constexpr size_t entry_limit = 4096;
constexpr size_t text_limit_bytes = 16384;

const char* search_path(bool searched) {
  const char* const path = value_in(environ, "PATH");
  return !searched ? nullptr : path != nullptr ? path : "/bin:/usr/bin";
}

/// Where a repair's preloader is named in `LD_PRELOAD`; null if it is not.
const char* preloader_in(List entries) {
  const char* const list = value_in(entries, "LD_PRELOAD");
  return list != nullptr ? std::strstr(list, preloader_name) : nullptr;
}

/// A nested gpuprep has already chosen hooks for its command.
bool hands_on(const char* file, bool searched, List entries) {
  const State& self = state();
  if ((self.job_filter.empty() && value_in(entries, spare_variable) == nullptr && preloader_in(entries) == nullptr) ||
      value_in(entries, hooks_variable) != nullptr) {
    return false;
  }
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
  size_t count = 0;
  while (entries != nullptr && entries[count] != nullptr) ++count;
  const char* const others = value_in(entries, name);
  const size_t others_size = others != nullptr ? std::strlen(others) : 0;
  if (count > entry_limit || others_size > text_limit_bytes) return start(entries);
  if (!hands_on(file, searched, entries)) return without_hooks(file, searched, entries, count, start);

  State& self = state();
  auto* const preload = static_cast<char*>(alloca(name.size() + others_size + std::strlen(self.path) + 3));
  char* const list = stpcpy(preload, "LD_PRELOAD=");
  stpcpy(others != nullptr ? stpcpy(stpcpy(list, others), ":") : list, self.path);
  auto** const changed = static_cast<char**>(alloca((count + 3) * sizeof(char*)));
  for (size_t i = 0; i < count; ++i)
    changed[i] = others != nullptr && entries[i] == others - name.size() - 1 ? preload : entries[i];
  if (others == nullptr) changed[count++] = preload;
  changed[count++] = self.variable_entry.data();
  changed[count] = nullptr;
  return start(changed);
}

int exec(const char* file, bool searched, List arguments, List entries) {
  Exec* const start = next<Exec>(searched ? Function::execvpe : Function::execve);
  return with_hooks(file, searched, entries, [&](List changed) { return start(file, arguments, changed); });
}

/// For the forms whose arguments end with a null, which the environment may follow.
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

/// `system` and `popen` start their shell out of a hook's reach, so that shell is told to start another.
template <typename Start>
auto in_hooked_shell(const char* command, Start start) {
  const size_t length = command != nullptr ? std::strlen(command) : 0;
  if (length == 0 || length > text_limit_bytes || !hands_on("/bin/sh", false, environ)) return start(command);
  const State& self = state();
  const size_t size = 4 * length + std::strlen(self.path) + self.variable_entry.size() + 100;
  auto* const script = static_cast<char*>(std::malloc(size));
  if (script == nullptr) return start(command);
  char* end =
      script + snprintf(script, size, "export LD_PRELOAD=\"${LD_PRELOAD+$LD_PRELOAD:}\"'%s' '%s'; exec /bin/sh -c '",
                        self.path, self.variable_entry.data());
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
