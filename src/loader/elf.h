#pragma once

#include <elf.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprep {

/// What glibc would make of a file.
enum class ElfFit {
  fits,
  foreign,    ///< Another class or machine: the search goes on.
  refused,    ///< The search stops with an error.
  truncated,  ///< It is mapped, and touching what is cut off raises SIGBUS.
};

/// A symbol version that an object wants from one of its dependencies.
struct VersionNeed {
  std::string file;
  std::string name;
  uint16_t index = 0;
  bool weak = false;
};

/// An ELF object, read through its program headers as the loader reads it. The bytes must outlive it.
class ElfFile {
 public:
  /// The most entries read from any one table.
  static constexpr size_t entry_limit = 4096;
  static constexpr size_t table_limit_bytes = size_t{128} << 20U;
  static constexpr size_t symbol_limit = size_t{1} << 22U;

  /// Gives up to `count` bytes from `offset`, which stay readable.
  using Reader = std::function<std::string_view(uint64_t offset, uint64_t count)>;

  /// `machine` is the `e_machine` that the loader accepts.
  ElfFile(Reader read, uint64_t size_bytes, uint16_t machine);
  ElfFile(std::string_view bytes, uint16_t machine);

  ElfFit fit = ElfFit::refused;
  std::string problem;  ///< It says why the file does not fit, and is empty if it does.
  bool is_program = false;
  bool skips_default_directories = false;
  bool refuses_dlopen = false;
  bool wants_executable_stack = false;
  std::string interpreter;
  std::string soname;
  std::vector<std::string> needed;
  std::optional<std::string> rpath;  ///< It is absent if there is a `runpath`, since the loader then ignores it.
  std::optional<std::string> runpath;
  std::vector<VersionNeed> version_needs;

  bool is_relocatable() const { return header_.e_type == ET_DYN; }
  /// Whether the first 16 bytes are those of a 64-bit file for another byte order or system.
  bool has_odd_identity() const;
  /// Also returns true for a file with no symbol versions at all, which the loader tolerates.
  bool defines_version(std::string_view name) const;
  /// The newest version that starts with `prefix`, or nothing.
  std::string newest_version(std::string_view prefix) const;
  /// Whether an import of `name`, of `version` unless that is empty, binds here.
  bool exports(std::string_view name, std::string_view version = {}) const;
  /// The bytes of an exported variable.
  std::string_view variable(std::string_view name) const;
  /// Visits each undefined symbol that is not weak and whose version, if any, `wanted` accepts. They come in the
  /// order in which their names lie in the file.
  void for_each_import(const std::function<bool(const VersionNeed&)>& wanted,
                       const std::function<void(std::string_view, const VersionNeed*)>& visit) const;
  /// The loader ignores sections, but CUDA's code and a program's strings are found by name.
  std::optional<Elf64_Shdr> section_header(std::string_view name) const;
  std::vector<Elf64_Shdr> section_headers_starting(std::string_view start) const;
  /// The start of a section, up to `table_limit_bytes`.
  std::string_view section(std::string_view name) const;

 private:
  /// The tables through which the loader finds a symbol. A file has one or both.
  struct HashTables {
    std::string_view gnu;
    std::string_view sysv;
  };

  bool read_headers(uint64_t size_bytes, uint16_t machine);
  void read_dynamic(std::string_view table);
  void read_versions(std::string_view needs, std::string_view definitions);
  std::string_view at_address(uint64_t address, uint64_t count) const;
  std::optional<Elf64_Sym> find_export(std::string_view name, std::string_view version) const;
  std::optional<Elf64_Sym> matching_export(uint64_t index, std::string_view name, std::string_view version) const;

  Reader read_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::string_view strings_;
  std::string_view symbols_;
  std::string_view symbol_versions_;
  HashTables hashes_;
  std::vector<std::pair<uint16_t, std::string>> version_definitions_;
};

}  // namespace gpuprep
