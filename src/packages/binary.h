#pragma once

#include "knowledge/knowledge.h"
#include "loader/object_cache.h"

namespace gpuprep {

/// No real library comes near this.
constexpr uint64_t binary_limit_bytes = uint64_t{16} << 30U;

/// One file, without what it links.
struct BinaryFacts {
  Binary binary;
  std::string soname{};
  Strings needed{};
  std::string problem{};  ///< Why it could not be read to its end.
  bool names_driver = false;
};

/// Reads a shared object for its links, its GPU code and the libraries that it names. Nothing stays mapped.
BinaryFacts read_binary(const std::string& path, const Knowledge& knowledge, const ObjectCache& cache);
/// The same, of an object that fits and whose bytes `read` gives.
void read_binary(BinaryFacts& facts, const ElfFile& elf, const PartReader& read, const Knowledge& knowledge);

/// Reads inside one section of a file. `read` must outlive it.
PartReader section_reader(const PartReader& read, const Elf64_Shdr& section);

}  // namespace gpuprep
