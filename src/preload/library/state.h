#pragma once

#include "logs/filter.h"
#include "preload/interface.h"
#include "preload/target.h"

/// Declares a function that takes the place of glibc's `name`.
#define GPUPREP_HOOK(name) __asm__(#name) __attribute__((visibility("default")))

// The hooks library lives inside the job's programs. It has no thread, descriptor or signal handler of its own.
namespace gpuprep::hooks {

// clang-format off
#define GPUPREP_HOOKED_FUNCTIONS(X) \
  X(write) X(fwrite) X(fputs) X(fprintf) X(vfprintf) X(__fprintf_chk) X(__vfprintf_chk) \
  X(execve) X(execv) X(execvp) X(execvpe) X(execl) X(execle) X(execlp) X(posix_spawn) X(posix_spawnp) \
  X(system) X(popen) X(getenv) X(dup2) X(dup3) X(freopen) X(freopen64) X(prctl) X(setuid) X(setreuid) X(setresuid)
// clang-format on

#define GPUPREP_ITEM(name) name,
enum class Function { GPUPREP_HOOKED_FUNCTIONS(GPUPREP_ITEM) };
#undef GPUPREP_ITEM
#define GPUPREP_ITEM(name) #name,
constexpr std::array function_names{GPUPREP_HOOKED_FUNCTIONS(GPUPREP_ITEM)};
#undef GPUPREP_ITEM

struct State {
  bool ready = false;
  std::array<void*, function_names.size()> next{};  ///< What each function would be without this library.
  std::atomic<const LogFilter*> filter{};           ///< Null while nothing is filtered.
  /// The program may have a seccomp filter, which could kill it for any system call that it would not make by itself.
  /// The hooks then only pass their calls on.
  std::atomic<bool> sandboxed{};
  SharedLog* log = nullptr;
  std::string_view links;  ///< The path of the repair's link directory, if the job could lose it by a change of user.
  const char* path = "";   ///< This is the hooks library's own path.
  LoaderIdentity loader;
  LogFilter job_filter;                   ///< This filter has the rules of the file, which apply to children too.
  std::array<char, 96> variable_entry{};  ///< `hooks_variable`, as children get it.
};

extern State process_state;
void prepare_state();

/// Other libraries' constructors may call a hook before this library's has run.
inline State& state() {
  if (!process_state.ready) prepare_state();
  return process_state;
}

template <typename Signature>
Signature* next(Function function) {
  return reinterpret_cast<Signature*>(state().next[static_cast<size_t>(function)]);
}

/// Returns a variable's value from a list of "NAME=value" entries, or null. `getenv` cannot be used, since a shell such
/// as bash defines its own.
char* value_in(char* const* entries, std::string_view name);

/// Whether all of some memory can be read, which takes a system call for each page. A program may pass a bad address to
/// the kernel and expect EFAULT, so the hooks ask before they look.
bool is_readable(const void* start, size_t size);
/// No machine has smaller pages.
constexpr uintptr_t least_page_bytes = 4096;

/// Records the file that descriptor 2 now has as the standard error. If the library was not `preloaded`, the program
/// has already run, and may have reused that descriptor.
void find_standard_error(bool preloaded);
/// Whether descriptor 2 is the standard error that the program was started with or has redirected, as against a file
/// that got the number because it was free. It takes a system call.
bool has_standard_error();

/// Where the library was not preloaded: makes the loaded objects, and those that are loaded later, call its functions.
void start_redirecting();

}  // namespace gpuprep::hooks
