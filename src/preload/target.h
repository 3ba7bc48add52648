#pragma once

#include <cstdint>

// Which programs can take the hooks library. Any other would print the loader's complaint, or not start. This is called
// between `vfork` and `exec`, so it uses only system calls and the stack.
namespace gpuprep {

/// The dynamic loader of a process, and so its glibc.
struct LoaderIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
};

/// This process's. Ask before it can have changed its root.
LoaderIdentity own_loader();

/// Whether `exec` of a file would start this very loader, able to open `library`. That rules out static and 32-bit
/// programs, another root's, setuid ones, and those whose sanitizer must be the first library. With a `search_path`, a
/// name without a slash is looked up as `execvp` does.
bool can_preload(const char* file, const char* search_path, const char* library, LoaderIdentity loader);

/// Whether it would also complain of a library that any glibc can load: it is 32-bit, has a sanitizer, or cannot open
/// `library`.
bool refuses_preloads(const char* file, const char* search_path, const char* library);

}  // namespace gpuprep
