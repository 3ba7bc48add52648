#pragma once

#include <cstdint>

// Decides whether the hooks library can be preloaded into a program. Otherwise the program would print the loader's
// error, or fail to start. This code runs between `vfork` and `exec`, so it uses only system calls and the stack.
namespace gpuprep {

/// The dynamic loader of a process, and so its glibc.
struct LoaderIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
};

/// Returns this process's loader. Call it before the process can have called `chroot`.
LoaderIdentity own_loader();

/// Whether `exec` of a file would start this very loader, able to open `library`. That rules out static and 32-bit
/// programs, another root's, setuid ones, and those whose sanitizer must be the first library. With a `search_path`, a
/// name without a slash is looked up as `execvp` does.
bool can_preload(const char* file, const char* search_path, const char* library, LoaderIdentity loader);

/// Returns whether the program would reject even a library that any glibc can load, because it is 32-bit, has a
/// sanitizer, or cannot open `library`.
bool refuses_preloads(const char* file, const char* search_path, const char* library);

}  // namespace gpuprep
