// ask_glibc [CALLER NAME local|global]...: opens each name from the loaded library CALLER, or from the program if that
// is empty, and prints what glibc has loaded at the start and after each step.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

static int print_object(struct dl_phdr_info* object, size_t size, void* unused) {
  (void)size, (void)unused;
  if (object->dlpi_name[0] != '\0' && strncmp(object->dlpi_name, "linux-", 6) != 0) {
    printf("loaded\t%s\n", object->dlpi_name);
  }
  return 0;
}

static int open_from(const char* caller, const char* name, int mode) {
  if (caller[0] == '\0') return dlopen(name, mode) != NULL;
  for (const struct link_map* object = _r_debug.r_map; object != NULL; object = object->l_next) {
    if (strcmp(basename(object->l_name), caller) != 0) continue;
    int (*open_from_here)(const char*, int) = dlsym(dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD), "open_from_here");
    return open_from_here(name, mode);
  }
  return dlopen(name, mode) != NULL;
}

int main(int count, char** arguments) {
  setbuf(stdout, NULL);
  puts("step");
  dl_iterate_phdr(print_object, NULL);
  for (int i = 1; i + 2 < count; i += 3) {
    puts("step");
    const int scope = strcmp(arguments[i + 2], "global") == 0 ? RTLD_GLOBAL : RTLD_LOCAL;
    if (!open_from(arguments[i], arguments[i + 1], RTLD_NOW | scope)) printf("error\t%s\n", dlerror());
    dl_iterate_phdr(print_object, NULL);
  }
  return 0;
}
