// A library that is opened late comes after glibc in the search order, so its functions would never be called. This
// writes their addresses into the other objects' offset tables instead. It runs only under the loader's lock.
//
// Sources: the System V ABI's "Dynamic Linking", and glibc's sysdeps/*/crti.S.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>

#include "preload/library/state.h"

namespace gpuprep::hooks {
namespace {

constinit bool redirecting = false;
/// Null for a function that another library has taken over already.
constinit std::array<void*, function_names.size()> replacements{};
constinit unsigned long long objects_added = 0;

class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& info) : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {
    for (const ElfW(Phdr) & segment : segments_) {
      if (segment.p_type == PT_DYNAMIC) dynamic_ = at<const ElfW(Dyn)>(base_ + segment.p_vaddr);
    }
  }

  void redirect_calls() const {
    if (dynamic_ == nullptr || segment_holding(PT_LOAD, reinterpret_cast<uintptr_t>(&redirecting)) != nullptr) return;
    const std::span others(table<ElfW(Rela)>(DT_RELA), value(DT_RELASZ) / sizeof(ElfW(Rela)));
    redirect(others.subspan(std::min<size_t>(value(DT_RELACOUNT), others.size())), false);
    if (value(DT_PLTREL) == DT_RELA)
      redirect({table<ElfW(Rela)>(DT_JMPREL), value(DT_PLTRELSZ) / sizeof(ElfW(Rela))}, true);
  }

 private:
  template <typename Value>
  static Value* at(uintptr_t address) {
    return reinterpret_cast<Value*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  uintptr_t value(int64_t tag) const {
    const ElfW(Dyn)* entry = dynamic_;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
  }

  /// The loader has added the base already, unless the dynamic section is read-only.
  template <typename Value>
  const Value* table(int64_t tag) const {
    return at<const Value>(value(tag) < base_ ? base_ + value(tag) : value(tag));
  }

  const ElfW(Phdr) * segment_holding(uint32_t type, uintptr_t address) const {
    for (const ElfW(Phdr) & segment : segments_) {
      if (segment.p_type == type && address - (base_ + segment.p_vaddr) < segment.p_memsz) return &segment;
    }
    return nullptr;
  }

  /// A `lazy` slot may not have been bound yet.
  void redirect(std::span<const ElfW(Rela)> relocations, bool lazy) const {
    const auto* const symbols = table<ElfW(Sym)>(DT_SYMTAB);
    const char* const names = table<char>(DT_STRTAB);
    for (const ElfW(Rela) & relocation : relocations) {
      const ElfW(Sym)& symbol =
          symbols[sizeof(void*) == 8 ? ELF64_R_SYM(relocation.r_info) : ELF32_R_SYM(relocation.r_info)];
      if (symbol.st_shndx != SHN_UNDEF || std::strncmp(names + symbol.st_name, "_Z", 2) == 0) continue;
      for (size_t i = 0; i < replacements.size(); ++i) {
        if (replacements[i] == nullptr || std::strcmp(names + symbol.st_name, function_names[i]) != 0) continue;
        const uintptr_t slot = base_ + relocation.r_offset;
        if (lazy || *at<void*>(slot) == process_state.next[i]) store(slot, replacements[i]);
      }
    }
  }

  void store(uintptr_t slot, void* function) const {
    const auto* const load = segment_holding(PT_LOAD, slot);
    if (load == nullptr || (load->p_flags & PF_W) == 0) return;
    const auto page_bytes = static_cast<uintptr_t>(getpagesize());
    const uintptr_t page = slot - slot % page_bytes;
    // The loader makes a page read-only if the RELRO segment reaches its end.
    const bool sealed = segment_holding(PT_GNU_RELRO, page + page_bytes - 1) != nullptr;
    if (sealed && mprotect(at<void>(page), page_bytes, PROT_READ | PROT_WRITE) != 0) return;
    __atomic_store_n(at<void*>(slot), function, __ATOMIC_RELEASE);
    if (sealed) mprotect(at<void>(page), page_bytes, PROT_READ);
  }

  uintptr_t base_;
  std::span<const ElfW(Phdr)> segments_;
  const ElfW(Dyn) * dynamic_ = nullptr;
};

/// The loader lists objects in the order of their loading, and counts all that it has ever added.
void redirect_new_objects() {
  unsigned long long left = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* /*object*/, size_t /*size*/, void* count) {
        ++*static_cast<unsigned long long*>(count);
        return 0;
      },
      &left);
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* count) {
        const unsigned long long later = --*static_cast<unsigned long long*>(count);
        if (later < object->dlpi_adds - objects_added) LoadedObject(*object).redirect_calls();
        if (later == 0) objects_added = object->dlpi_adds;
        return 0;
      },
      &left);
}

}  // namespace

void start_redirecting() {
  const State& self = state();
  void* const library = dlopen(self.path, RTLD_LAZY | RTLD_NOLOAD);
  for (size_t i = 0; library != nullptr && i < replacements.size(); ++i) {
    if (dlsym(RTLD_DEFAULT, function_names[i]) == self.next[i]) replacements[i] = dlsym(library, function_names[i]);
  }
  redirecting = true;
  redirect_new_objects();
}

/// An object's `_init` calls this, if anyone defines it, after its relocation and before its constructors. Those log.
void before_constructors() GPUPREP_HOOK(__gmon_start__);
void before_constructors() {
  if (redirecting) redirect_new_objects();
}

}  // namespace gpuprep::hooks
