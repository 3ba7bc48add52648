// Follows which file is the program's standard error. A program that has closed descriptor 2 gets that number for the
// next file that it opens, and what it writes there is data.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "preload/library/state.h"

namespace gpuprep::hooks {

/// What `pthread_atfork` calls. Before glibc 2.28 that function needs libpthread.
int register_atfork(void (*before)(), void (*in_parent)(), void (*in_child)(),
                    void* library) __asm__("__register_atfork");

namespace {

/// Threads may race on these, at the cost of a line that is not dropped. No file has the inode 0 on the device 0.
constinit std::atomic<uint64_t> error_device{};
constinit std::atomic<uint64_t> error_inode{};
/// The device and inode above belong to this process.
constinit std::atomic<pid_t> error_owner{};

void adopt_descriptor() {
  struct stat info {};
  if (fstat(STDERR_FILENO, &info) != 0) return;
  error_device = info.st_dev;
  error_inode = info.st_ino;
}

/// Records the new standard error after the program has redirected it on purpose.
void note_redirection(int descriptor) {
  if (descriptor != STDERR_FILENO || state().sandboxed) return;
  const int code = errno;
  // The child of `vfork` has descriptors of its own, and still shares this memory with its parent.
  if (error_owner == getpid()) adopt_descriptor();
  errno = code;
}

}  // namespace

void find_standard_error(bool preloaded) {
  error_owner = getpid();
  register_atfork(
      nullptr, nullptr,
      [] {
        if (!process_state.sandboxed) error_owner = getpid();
      },
      nullptr);
  // A descriptor that closes on `exec` was not inherited, so the program has opened it.
  if (preloaded || fcntl(STDERR_FILENO, F_GETFD) == 0) adopt_descriptor();
}

bool has_standard_error() {
  const int code = errno;
  struct stat info {};
  const bool same = fstat(STDERR_FILENO, &info) == 0 && info.st_dev == error_device && info.st_ino == error_inode;
  errno = code;
  return same;
}

int hook_dup2(int from, int to) GPUPREP_HOOK(dup2);
int hook_dup2(int from, int to) {
  const int result = next<int(int, int)>(Function::dup2)(from, to);
  if (from != to) note_redirection(result);
  return result;
}

int hook_dup3(int from, int to, int flags) GPUPREP_HOOK(dup3);
int hook_dup3(int from, int to, int flags) {
  const int result = next<int(int, int, int)>(Function::dup3)(from, to, flags);
  note_redirection(result);
  return result;
}

#define GPUPREP_REOPEN(name)                                                                               \
  FILE* hook_##name(const char* path, const char* mode, FILE* stream) GPUPREP_HOOK(name);                  \
  FILE* hook_##name(const char* path, const char* mode, FILE* stream) {                                    \
    FILE* const result = next<FILE*(const char*, const char*, FILE*)>(Function::name)(path, mode, stream); \
    if (result != nullptr && result == stderr) note_redirection(fileno(result));                           \
    return result;                                                                                         \
  }
GPUPREP_REOPEN(freopen)
GPUPREP_REOPEN(freopen64)

}  // namespace gpuprep::hooks
