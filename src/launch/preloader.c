// The library that a repair names in LD_PRELOAD. Preloading CUDA's libraries themselves would cost every child process
// a tenth of a second and 100 MB; this opens them in one program alone.
//
// Beside it lies "preload": that program's path and then the files, each ended by a NUL.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void load_listed_files(void) {
  static char path[PATH_MAX];
  Dl_info self;
  const char* slash = dladdr(path, &self) != 0 ? strrchr(self.dli_fname, '/') : NULL;
  if (slash == NULL) return;
  snprintf(path, sizeof path, "%.*s/preload", (int)(slash - self.dli_fname), self.dli_fname);
  FILE* list = fopen(path, "re");
  if (list == NULL) return;

  const ssize_t length = readlink("/proc/self/exe", path, sizeof path - 1);
  path[length > 0 ? length : 0] = '\0';
  char* entry = NULL;
  size_t capacity = 0;
  const int wanted = getdelim(&entry, &capacity, '\0', list) > 0 && strcmp(entry, path) == 0;
  while (wanted && getdelim(&entry, &capacity, '\0', list) > 0) {
    if (dlopen(entry, RTLD_NOW) == NULL) fprintf(stderr, "gpuprep: cannot preload %s\n", dlerror());
  }
  free(entry);
  fclose(list);
}
