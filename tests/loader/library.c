// The code of every tiny library.
#include <dlfcn.h>

int open_from_here(const char* name, int mode) { return dlopen(name, mode) != 0; }
