#include "loader/elf.h"

#include <algorithm>
#include <map>

#include "base/bytes.h"
#include "base/format.h"
#include "base/version.h"

namespace gpuprep {
namespace {

/// Bazel writes a DT_RUNPATH of over 100 KB.
constexpr uint64_t search_path_limit_bytes = uint64_t{4} << 20U;
constexpr uint16_t version_index_mask = 0x7fff;

uint32_t gnu_hash_of(std::string_view name) {
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<unsigned char>(c);
  return hash;
}

uint32_t sysv_hash_of(std::string_view name) {
  uint32_t hash = 0;
  for (const char c : name) {
    hash = (hash << 4U) + static_cast<unsigned char>(c);
    hash = (hash ^ ((hash & 0xf0000000U) >> 24U)) & 0x0fffffffU;
  }
  return hash;
}

bool is_linux_identity(std::string_view identity) {
  constexpr unsigned char newest_gnu_abi = 3;
  const auto abi_version = static_cast<unsigned char>(identity[EI_ABIVERSION]);
  const bool abi_known = (identity[EI_OSABI] == ELFOSABI_SYSV && abi_version == 0) ||
                         (identity[EI_OSABI] == ELFOSABI_GNU && abi_version <= newest_gnu_abi);
  return abi_known && identity[EI_DATA] == ELFDATA2LSB && identity[EI_VERSION] == EV_CURRENT &&
         identity.find_first_not_of('\0', EI_PAD) == std::string_view::npos;
}

uint32_t word_at(std::string_view table, uint64_t index) { return record_at<uint32_t>(table, index * 4).value_or(0); }

}  // namespace

ElfFile::ElfFile(std::string_view bytes, uint16_t machine)
    : ElfFile([bytes](uint64_t offset, uint64_t count) { return slice(bytes, offset, count); }, bytes.size(), machine) {
}

ElfFile::ElfFile(Reader read, uint64_t size_bytes, uint16_t machine) : read_(std::move(read)) {
  if (!read_headers(size_bytes, machine)) return;
  bool dynamic = false;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && segment.p_filesz > size_bytes - std::min(segment.p_offset, size_bytes)) {
      fit = ElfFit::truncated;
      problem = formatted("it is cut short, at {} bytes", size_bytes);
      return;
    }
  }
  wants_executable_stack = machine == EM_X86_64;  // The default is from sysdeps/*/stackinfo.h in glibc.
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_GNU_STACK) wants_executable_stack = (segment.p_flags & PF_X) != 0;
    if (segment.p_type == PT_INTERP) interpreter = string_at(read_(segment.p_offset, entry_limit), 0);
    if (segment.p_type == PT_DYNAMIC && segment.p_filesz > 0 && !dynamic) {
      dynamic = true;
      read_dynamic(at_address(segment.p_vaddr, entry_limit * sizeof(Elf64_Dyn)));
    }
  }
  if (dynamic || is_program) {
    fit = ElfFit::fits;
  } else {
    problem = "it has no dynamic section";
  }
}

// The tests and their order are those of open_verify in Debian's build of glibc's dl-load.c.
bool ElfFile::read_headers(uint64_t size_bytes, uint16_t machine) {
  const std::string_view start = read_(0, sizeof(Elf64_Ehdr));
  const auto stop = [this](ElfFit outcome, std::string why) {
    fit = outcome;
    problem = std::move(why);
    return false;
  };
  const auto header = record_at<Elf64_Ehdr>(start, 0);
  if (!header) return stop(ElfFit::refused, formatted("it is only {} bytes long", size_bytes));
  header_ = *header;
  if (!start.starts_with(ELFMAG)) return stop(ElfFit::refused, "it is not an ELF file");
  if (header_.e_ident[EI_CLASS] != ELFCLASS64) return stop(ElfFit::foreign, "it is not a 64-bit file");
  const bool known = is_linux_identity(start.substr(0, EI_NIDENT));
  if (header_.e_machine != machine && (!known || header_.e_version == EV_CURRENT)) {
    return stop(ElfFit::foreign, "it is for another processor");
  }
  if (!known || header_.e_version != EV_CURRENT || (header_.e_type != ET_DYN && header_.e_type != ET_EXEC) ||
      header_.e_phentsize != sizeof(Elf64_Phdr)) {
    return stop(ElfFit::refused, "its ELF header is not that of a Linux library");
  }
  is_program = header_.e_type == ET_EXEC;
  for (size_t i = 0; i < std::min<size_t>(header_.e_phnum, entry_limit); ++i) {
    const auto segment =
        record_at<Elf64_Phdr>(read_(header_.e_phoff, entry_limit * sizeof(Elf64_Phdr)), i * sizeof(Elf64_Phdr));
    if (!segment) return stop(ElfFit::refused, formatted("it is cut short, at {} bytes", size_bytes));
    segments_.push_back(*segment);
  }
  return true;
}

std::string_view ElfFile::at_address(uint64_t address, uint64_t count) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && address >= segment.p_vaddr && address - segment.p_vaddr < segment.p_filesz) {
      const uint64_t inside = address - segment.p_vaddr;
      return read_(segment.p_offset + inside, std::min({count, segment.p_filesz - inside, table_limit_bytes}));
    }
  }
  return {};
}

void ElfFile::read_dynamic(std::string_view table) {
  std::map<int64_t, uint64_t> values;
  std::vector<uint64_t> needed_offsets;
  for (size_t i = 0; i < entry_limit; ++i) {
    const auto entry = record_at<Elf64_Dyn>(table, i * sizeof(Elf64_Dyn));
    if (!entry || entry->d_tag == DT_NULL) break;
    if (entry->d_tag == DT_NEEDED) needed_offsets.push_back(entry->d_un.d_val);
    values[entry->d_tag] = entry->d_un.d_val;
  }
  // Most tables do not give their size, but none reaches into the next.
  const auto pointed = [&](int64_t tag) {
    if (!values.contains(tag)) return std::string_view();
    const uint64_t start = values[tag];
    uint64_t size = UINT64_MAX;
    for (const int64_t other :
         {DT_STRTAB, DT_SYMTAB, DT_VERSYM, DT_GNU_HASH, DT_HASH, DT_VERNEED, DT_VERDEF, DT_RELA, DT_JMPREL, DT_INIT}) {
      const auto next = values.find(other);
      if (next != values.end() && next->second > start) size = std::min(size, next->second - start);
    }
    return at_address(start, size);
  };
  const auto named = [&](int64_t tag) -> std::optional<std::string> {
    if (!values.contains(tag)) return std::nullopt;
    return std::string(string_at(strings_, values[tag], search_path_limit_bytes));
  };
  strings_ = pointed(DT_STRTAB);
  symbols_ = pointed(DT_SYMTAB);
  symbol_versions_ = pointed(DT_VERSYM);
  hashes_.gnu = pointed(DT_GNU_HASH);
  hashes_.sysv = pointed(DT_HASH);
  for (const uint64_t offset : needed_offsets) needed.emplace_back(string_at(strings_, offset));
  soname = named(DT_SONAME).value_or("");
  runpath = named(DT_RUNPATH);
  if (!runpath) rpath = named(DT_RPATH);
  constexpr uint64_t position_independent_program = 0x08000000;  // DF_1_PIE, which older elf.h lacks.
  is_program = is_program || (values[DT_FLAGS_1] & position_independent_program) != 0;
  skips_default_directories = (values[DT_FLAGS_1] & DF_1_NODEFLIB) != 0;
  refuses_dlopen = (values[DT_FLAGS_1] & DF_1_NOOPEN) != 0;
  read_versions(pointed(DT_VERNEED), pointed(DT_VERDEF));
}

void ElfFile::read_versions(std::string_view needs, std::string_view definitions) {
  size_t budget = entry_limit;
  while (const auto need = record_at<Elf64_Verneed>(needs, 0)) {
    std::string_view names = slice(needs, need->vn_aux);
    for (auto name = record_at<Elf64_Vernaux>(names, 0); name && budget > 0; --budget) {
      version_needs.push_back(
          {std::string(string_at(strings_, need->vn_file)), std::string(string_at(strings_, name->vna_name)),
           static_cast<uint16_t>(name->vna_other & version_index_mask), (name->vna_flags & VER_FLG_WEAK) != 0});
      names = name->vna_next == 0 ? std::string_view() : slice(names, name->vna_next);
      name = record_at<Elf64_Vernaux>(names, 0);
    }
    if (need->vn_next == 0 || budget == 0 || --budget == 0) break;
    needs = slice(needs, need->vn_next);
  }
  while (const auto definition = record_at<Elf64_Verdef>(definitions, 0)) {
    const auto name = record_at<Elf64_Verdaux>(definitions, definition->vd_aux);
    if (!name) break;
    version_definitions_.emplace_back(definition->vd_ndx & version_index_mask, string_at(strings_, name->vda_name));
    if (definition->vd_next == 0 || version_definitions_.size() == entry_limit) break;
    definitions = slice(definitions, definition->vd_next);
  }
}

bool ElfFile::has_odd_identity() const {
  return header_.e_ident[EI_CLASS] == ELFCLASS64 && !is_linux_identity(read_(0, EI_NIDENT));
}

bool ElfFile::defines_version(std::string_view name) const {
  return version_definitions_.empty() || std::any_of(version_definitions_.begin(), version_definitions_.end(),
                                                     [&](const auto& entry) { return entry.second == name; });
}

std::string ElfFile::newest_version(std::string_view prefix) const {
  std::string newest;
  std::optional<Version> highest;
  for (const auto& [index, name] : version_definitions_) {
    const auto number = name.starts_with(prefix) ? Version::parse(name.substr(prefix.size())) : std::nullopt;
    if (number > highest) {
      highest = number;
      newest = name;
    }
  }
  return newest;
}

std::optional<Elf64_Sym> ElfFile::matching_export(uint64_t index, std::string_view name,
                                                  std::string_view version) const {
  const auto symbol = record_at<Elf64_Sym>(symbols_, index * sizeof(Elf64_Sym));
  if (!symbol || symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
      string_at(strings_, symbol->st_name, name.size() + 1) != name) {
    return std::nullopt;
  }
  const uint16_t own = record_at<uint16_t>(symbol_versions_, index * 2).value_or(VER_NDX_GLOBAL) & version_index_mask;
  if (version.empty() || own <= VER_NDX_GLOBAL) return symbol;
  for (const auto& [number, defined] : version_definitions_) {
    if (number == own && defined == version) return symbol;
  }
  // A program's copy of a library's variable bears the version that it needs.
  for (const VersionNeed& need : version_needs) {
    if (need.index == own && need.name == version) return symbol;
  }
  return std::nullopt;
}

std::optional<Elf64_Sym> ElfFile::find_export(std::string_view name, std::string_view version) const {
  if (const uint32_t buckets = word_at(hashes_.gnu, 0); buckets > 0) {
    const uint32_t hash = gnu_hash_of(name);
    // The Bloom filter turns most names away with one look.
    const uint64_t filter =
        record_at<uint64_t>(hashes_.gnu, 16 + uint64_t{hash / 64 & (word_at(hashes_.gnu, 2) - 1)} * 8).value_or(0);
    if ((filter >> (hash % 64) & 1U) == 0) return std::nullopt;
    const uint64_t first_hashed = word_at(hashes_.gnu, 1);
    const uint64_t bucket_start = 4 + uint64_t{word_at(hashes_.gnu, 2)} * 2;
    const uint64_t start = word_at(hashes_.gnu, bucket_start + hash % buckets);
    for (uint64_t index = start; start != 0 && index >= first_hashed && index < start + entry_limit; ++index) {
      const uint32_t link = word_at(hashes_.gnu, bucket_start + buckets + index - first_hashed);
      if ((link | 1U) == (hash | 1U)) {
        if (const auto symbol = matching_export(index, name, version)) return symbol;
      }
      if ((link & 1U) != 0) break;
    }
  } else if (const uint64_t slots = word_at(hashes_.sysv, 0); slots > 0) {
    uint32_t index = word_at(hashes_.sysv, 2 + sysv_hash_of(name) % slots);
    for (size_t steps = 0; index != 0 && steps < entry_limit;
         ++steps, index = word_at(hashes_.sysv, 2 + slots + index)) {
      if (const auto symbol = matching_export(index, name, version)) return symbol;
    }
  }
  return std::nullopt;
}

bool ElfFile::exports(std::string_view name, std::string_view version) const {
  return find_export(name, version).has_value();
}

std::string_view ElfFile::variable(std::string_view name) const {
  const auto symbol = find_export(name, {});
  return symbol ? at_address(symbol->st_value, symbol->st_size) : std::string_view();
}

void ElfFile::for_each_import(const std::function<bool(const VersionNeed&)>& wanted,
                              const std::function<void(std::string_view, const VersionNeed*)>& visit) const {
  std::map<uint16_t, const VersionNeed*> accepted;
  for (const VersionNeed& need : version_needs) {
    if (wanted(need)) accepted[need.index] = &need;
  }
  // A GNU hash table covers only the defined symbols, and linkers put those last. But a program's table also holds the
  // functions whose address it takes, and an empty table does not say where the imports end.
  uint64_t count = hashes_.gnu.empty() ? word_at(hashes_.sysv, 1) : word_at(hashes_.gnu, 1);
  if (is_program || count <= 1) count = std::max<uint64_t>(count, section(".dynsym").size() / sizeof(Elf64_Sym));
  std::vector<std::pair<uint32_t, const VersionNeed*>> imports;  // Each comes with the offset of its name.
  for (uint64_t index = 1; index < std::min<uint64_t>(count, symbol_limit); ++index) {
    const auto symbol = record_at<Elf64_Sym>(symbols_, index * sizeof(Elf64_Sym));
    if (!symbol) break;
    if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) != STB_GLOBAL) continue;
    const uint16_t version = record_at<uint16_t>(symbol_versions_, index * 2).value_or(0) & version_index_mask;
    const auto need = accepted.find(version);
    if (version <= VER_NDX_GLOBAL || need != accepted.end())
      imports.emplace_back(symbol->st_name, version <= VER_NDX_GLOBAL ? nullptr : need->second);
  }
  std::sort(imports.begin(), imports.end());
  for (const auto& [offset, version] : imports) visit(string_at(strings_, offset), version);
}

std::string_view ElfFile::section(std::string_view name) const {
  const auto header = section_header(name);
  return header ? read_(header->sh_offset, std::min(header->sh_size, table_limit_bytes)) : std::string_view();
}

std::optional<Elf64_Shdr> ElfFile::section_header(std::string_view name) const {
  const std::vector<Elf64_Shdr> found = section_headers_starting(std::string(name) + '\0');
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::vector<Elf64_Shdr> ElfFile::section_headers_starting(std::string_view start) const {
  const std::string_view table = read_(header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
  const auto names_header = record_at<Elf64_Shdr>(table, uint64_t{header_.e_shstrndx} * sizeof(Elf64_Shdr));
  if (fit != ElfFit::fits || !names_header) return {};
  const std::string_view names = read_(names_header->sh_offset, std::min(names_header->sh_size, table_limit_bytes));
  std::vector<Elf64_Shdr> found;
  for (size_t i = 0; i < header_.e_shnum; ++i) {
    const auto entry = record_at<Elf64_Shdr>(table, i * sizeof(Elf64_Shdr));
    if (entry && entry->sh_name < names.size() && names.substr(entry->sh_name).starts_with(start))
      found.push_back(*entry);
  }
  return found;
}

}  // namespace gpuprep
