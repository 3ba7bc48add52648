// The stand-in libcudart, for a library that has the runtime linked in, as CuPy, CTranslate2 and PyTorch 1.13 do.
// Preloading cannot replace such functions, so each is overwritten in memory with a jump to the stand-in's. They are
// found in the symbol table or, in a stripped extension module, by the names that they hand to the profiler.
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime.h"

enum { kJumpSize = 16 };

/// A public function of a static runtime.
typedef struct Entry {
  struct Entry* next;
  const struct link_map* object;
  char* name;
  char* code;
  char original[kJumpSize];
} Entry;

static Entry* _Atomic entries;

static void write_code(char* code, const void* bytes) {
  const size_t offset = (uintptr_t)code % (size_t)getpagesize();
  if (mprotect(code - offset, offset + kJumpSize, PROT_READ | PROT_WRITE | PROT_EXEC)) abort();
  memcpy(code, bytes, kJumpSize);
  mprotect(code - offset, offset + kJumpSize, PROT_READ | PROT_EXEC);
  __builtin___clear_cache(code, code + kJumpSize);
}

static void redirect(const Entry* entry) {
  struct {
    uint32_t instructions[2];
    const void* target;
  } jump = {
#ifdef __aarch64__
      {0x58000050, 0xd61f0200},  // ldr x16, target; br x16
#else
      {0x000225ff, 0x90900000},  // jmp *target(%rip)
#endif
      own_function(entry->name)};
  if (jump.target) write_code(entry->code, &jump);
}

static bool starts_with(const char* text, const char* start) { return strncmp(text, start, strlen(start)) == 0; }

static void add_entry(const struct link_map* object, const char* name, char* code) {
  Entry* entry = malloc(sizeof *entry);
  *entry = (Entry){entries, object, strdup(name), code, {0}};
  memcpy(entry->original, entry->code, kJumpSize);
  redirect(entry);
  entries = entry;
}

// The string that an x86-64 `lea register, [rip + offset]` at `code` points to, if it lies in `strings`.
static const char* string_loaded(const unsigned char* code, const char* strings, size_t size) {
  int32_t offset;
  if ((code[0] & 0xfb) != 0x48 || code[1] != 0x8d || (code[2] & 0xc7) != 5) return NULL;
  memcpy(&offset, code + 3, sizeof offset);
  const char* target = (const char*)code + 7 + offset;
  return target >= strings && target < strings + size ? target : NULL;
}

// Each public function loads its own name. The sorted table in .eh_frame_hdr says where functions begin.
static void redirect_stripped(const struct link_map* object, const Elf64_Shdr* frames, const Elf64_Shdr* constants) {
  char* base = (char*)(object->l_addr + frames->sh_addr);                    // NOLINT
  const char* strings = (const char*)(object->l_addr + constants->sh_addr);  // NOLINT
  const int32_t* table = (const int32_t*)(base + 12);
  for (int32_t i = 1; i < table[-1]; ++i) {
    char *start = base + table[2 * (size_t)(i - 1)], *end = base + table[2 * (size_t)i];
    const char* name = NULL;
    bool several = false;
    for (const char* code = start; code + 7 <= end; ++code) {
      const char* text = string_loaded((const unsigned char*)code, strings, constants->sh_size);
      if (!text || !starts_with(text, "cuda") || strpbrk(text, "./ ") || starts_with(text, "cudaError")) continue;
      several = several || (name && name != text);
      name = text;
    }
    if (name && !several && end - start >= kJumpSize) add_entry(object, name, start);
  }
}

static void redirect_table(const struct link_map* object, const char* file, const Elf64_Shdr* table,
                           const Elf64_Shdr* strings) {
  const Elf64_Sym* symbols = (const Elf64_Sym*)(file + table->sh_offset);
  const size_t count = table->sh_size / sizeof *symbols;
  const char* names = file + strings->sh_offset;
  // XLA has functions of the same names that open the real libcudart. Only the runtime has these private ones.
  size_t marker = 0;
  while (marker < count && !starts_with(names + symbols[marker].st_name, "libcudart_static_") &&
         !starts_with(names + symbols[marker].st_name, "__cudart")) {
    ++marker;
  }
  if (marker == count) return;
  for (const Elf64_Sym* symbol = symbols; symbol < symbols + count; ++symbol) {
    const char* name = names + symbol->st_name;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF) continue;
    if (symbol->st_size < kJumpSize || starts_with(name, "__cudart")) continue;
    if (!starts_with(name, "cuda") && !starts_with(name, "__cuda")) continue;
    add_entry(object, name, (char*)(object->l_addr + symbol->st_value));  // NOLINT
  }
}

// The runtime imports this rare function. Looking for it first saves reading symbol tables of a hundred megabytes.
static bool may_hold_runtime(const char* file, const Elf64_Shdr* sections, int count) {
  for (int i = 0; i < count; ++i) {
    const Elf64_Shdr* strings = &sections[sections[i].sh_link];
    if (sections[i].sh_type != SHT_DYNSYM) continue;
    return memmem(file + strings->sh_offset, strings->sh_size, "mkfifo", sizeof "mkfifo") != NULL;
  }
  return false;
}

static const struct link_map* object_at(const void* address) {
  Dl_info info;
  struct link_map* object = NULL;
  return dladdr1(address, &info, (void**)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

// Each library calls this hook of the profiler before its constructors, which register its kernels with the runtime.
EXPORT void __gmon_start__(void) {
  // The real runtime does not define it, and so hides nobody else's.
  void (*const hidden)(void) = (void (*)(void))dlsym(RTLD_NEXT, "__gmon_start__");
  if (dlerror() == NULL && hidden) hidden();
  const struct link_map* object = object_at(__builtin_return_address(0));
  const int descriptor = object ? open(object->l_name, O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor < 0) return;
  struct stat status;
  const size_t size = fstat(descriptor, &status) ? 0 : (size_t)status.st_size;
  char* file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (file == MAP_FAILED) return;
  const Elf64_Ehdr* header = (const Elf64_Ehdr*)file;
  const Elf64_Shdr* sections = (const Elf64_Shdr*)(file + header->e_shoff);
  const int count = header->e_shoff + header->e_shnum * sizeof *sections <= size ? header->e_shnum : 0;
  const Elf64_Shdr *symbols = NULL, *frames = NULL, *constants = NULL;
  for (int i = may_hold_runtime(file, sections, count) ? 0 : count; i < count; ++i) {
    const char* name = file + sections[header->e_shstrndx].sh_offset + sections[i].sh_name;
    if (sections[i].sh_type == SHT_SYMTAB) symbols = &sections[i];
    if (strcmp(name, ".eh_frame_hdr") == 0) frames = &sections[i];
    if (strcmp(name, ".rodata") == 0) constants = &sections[i];
  }
  if (symbols) {
    redirect_table(object, file, symbols, &sections[symbols->sh_link]);
  } else if (frames && constants && size < 16 << 20 && strstr(object->l_name, ".cpython-")) {
    redirect_stripped(object, frames, constants);
  }
  munmap(file, size);
}

bool ask_static_runtime(const void* caller, const char* name, int* answer, int* error) {
  const struct link_map* object = object_at(caller);
  const Entry* entry = entries;
  while (entry && (entry->object != object || strcmp(entry->name, name) != 0)) entry = entry->next;
  if (!entry) return false;
  write_code(entry->code, entry->original);
  *error = ((int (*)(int*))entry->code)(answer);
  redirect(entry);
  return true;
}
