#include "packages/binary.h"

#include <cstring>

#include "base/units.h"

namespace gpuprep {
namespace {

constexpr uint64_t strings_limit_bytes = uint64_t{256} << 20U;
constexpr size_t name_limit_bytes = 64;

/// Visits the name around each `mark` in a section: letters, digits and the `signs`.
void for_each_name(const PartReader& section, std::string_view mark, std::string_view signs,
                   const std::function<void(std::string_view)>& visit) {
  constexpr size_t step = size_t{256} << 10U;
  const auto in_name = [&](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || has(signs, c); };
  for (uint64_t offset = 0; offset < strings_limit_bytes; offset += step) {
    const size_t before = std::min<uint64_t>(offset, name_limit_bytes);
    const std::string part = section(offset - before, before + step + name_limit_bytes);
    if (part.size() <= before) return;
    const char* const end = part.data() + part.size();
    for (const char* at = part.data() + before; at < end;) {
      at = static_cast<const char*>(memmem(at, static_cast<size_t>(end - at), mark.data(), mark.size()));
      if (at == nullptr || at >= part.data() + before + step) break;
      const char* first = at;
      while (first > part.data() && at - first < int{name_limit_bytes} && in_name(first[-1])) --first;
      while (at < end && in_name(*at)) ++at;
      visit({first, static_cast<size_t>(at - first)});
    }
  }
}

bool imports_dlopen(const ElfFile& elf) {
  bool found = false;
  elf.for_each_import([](const VersionNeed&) { return true; },
                      [&](std::string_view name, const VersionNeed*) { found = found || name == "dlopen"; });
  return found;
}

void read_named_libraries(BinaryFacts& facts, const PartReader& strings, const Knowledge& knowledge) {
  constexpr size_t most_names = 64;
  Binary& binary = facts.binary;
  for_each_name(strings, ".so", "._-", [&](std::string_view name) {
    const Soname soname(name);
    facts.names_driver = facts.names_driver || is_driver(soname);
    if (knowledge.family_of(soname).empty()) return;
    binary.uses_gpu = true;
    const bool whole = soname.version() && soname.version()->str() == soname.suffix();
    if (whole && !has(facts.needed, name) && binary.opens.size() < most_names) add_once(binary.opens, soname.str());
  });
}

/// `import_array` names the module that it imports. NumPy 2's header tries the new name before the old.
bool is_for_numpy_1(const PartReader& strings) {
  bool old_name = false;
  bool new_name = false;
  for_each_name(strings, "core._multiarray_umath", "._", [&](std::string_view name) {
    old_name = old_name || name == "numpy.core._multiarray_umath";
    new_name = new_name || name == "numpy._core._multiarray_umath";
  });
  return old_name && !new_name;
}

/// An assertion's message has its place: `at "…/include/c10/util/intrusive_ptr.h":228, please report`.
Strings assertions_in(const PartReader& strings) {
  constexpr size_t most_assertions = 12;
  Strings places;
  for_each_name(strings, ".h\":", "._/\":", [&](std::string_view text) {
    const auto place = text_after(text, "/include/");
    if (place && !contains(*place, "..") && places.size() < most_assertions)
      add_once(places, replace_all(*place, "\"", ""));
  });
  return places;
}

}  // namespace

void read_binary(BinaryFacts& facts, const ElfFile& elf, const PartReader& read, const Knowledge& knowledge) {
  Binary& binary = facts.binary;
  const std::string name = paths::name(binary.path);
  facts.soname = elf.soname;
  facts.needed = elf.needed;
  binary.is_module = elf.exports("PyInit_" + name.substr(0, name.find('.')));
  // A copy of a vendor's library says nothing of the package's own code.
  if (knowledge.is_bundled_gpu_library(Soname(name))) return;

  for (const std::string& needed : elf.needed) {
    if (const PackageData* framework = knowledge.extended_by(Soname(needed))) binary.framework = framework->name;
  }
  binary.uses_gpu |= !binary.framework.empty();
  for (const Vendor vendor : all_vendors) backend_of(vendor).read_binary(facts, elf, read, knowledge);
  if (!facts.problem.empty()) return;
  if (const auto section = elf.section_header(".rodata")) {
    const PartReader strings = section_reader(read, *section);
    if (imports_dlopen(elf)) read_named_libraries(facts, strings, knowledge);
    if (!binary.framework.empty()) binary.assertions = assertions_in(strings);
    binary.for_numpy_1 = binary.is_module && is_for_numpy_1(strings);
  }
}

BinaryFacts read_binary(const std::string& path, const Knowledge& knowledge, const ObjectCache& cache) {
  BinaryFacts facts{{path}};
  const ObjectFile file(cache.files(), path, cache.platform());
  facts.binary.damaged = !file.fits();
  if (file.status.size_bytes > binary_limit_bytes) {
    facts.problem = "it is longer than " + format_bytes(binary_limit_bytes);
  } else if (const auto read = cache.files().open_parts(path); read && file.fits()) {
    read_binary(facts, *file.elf, *read, knowledge);
  }
  return facts;
}

}  // namespace gpuprep
