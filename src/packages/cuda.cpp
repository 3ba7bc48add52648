// What all CUDA builds have in common.
#include "packages/describe.h"
#include "packages/toolkit.h"
#include "vendors/nvidia/fatbin.h"

namespace gpuprep {
namespace {

void read_cuda_binary(BinaryFacts& facts, const ElfFile& elf, const PartReader& read, const Knowledge& knowledge) {
  Binary& binary = facts.binary;
  binary.cuda = cuda_of_sonames(elf, knowledge.nvidia);
  for (const std::string& needed : elf.needed)
    binary.uses_gpu |= is_driver(Soname(needed)) || knowledge.nvidia.bundled_library(Soname(needed)) != nullptr;
  const auto section = elf.section_header(".nv_fatbin");
  if (!section) return;
  const auto code = read_all_fatbins(section_reader(read, *section));
  if (!code) return void(facts.problem = code.error().message);
  for (const Architecture& architecture : code->architectures) binary.architectures.push_back(architecture.str());
  binary.ptx_cuda = code->ptx_cuda;
  if (!binary.cuda || (code->cuda && code->cuda->part(0) == binary.cuda->part(0))) binary.cuda = code->cuda;
  binary.uses_gpu |= !binary.architectures.empty();
}

bool describe_cuda_program(Component& component, const Loaded& loaded, const Installation& installation) {
  const NvidiaData& nvidia = installation.knowledge.nvidia;
  for (const Lookup& lookup : loaded.lookups) {
    const Soname soname(lookup.name);
    const NvidiaLibrary* row = nvidia.library(soname);
    if (row != nullptr && row->names_cuda && soname.major() && (!component.code.cuda || row->stem == "libcudart"))
      component.code.cuda = Version{*soname.major()};
  }
  // nvcc links the runtime statically, so GPU code may be the only sign. It may also be in a library of the program's.
  read_architectures(component, component.path, installation.cache);
  for (const Lookup& lookup : loaded.lookups) {
    const bool system = lookup.found_by.is_system() || nvidia.library(Soname(lookup.name)) != nullptr;
    if (component.code.architectures.empty() && !system) read_architectures(component, lookup.path, installation.cache);
  }
  return component.code.cuda || !component.code.architectures.empty();
}

void open_cuda_parts(const Component& component, const Installation&, Loading& loading) {
  loading.open_cudnn_parts(component.quirks.lists_with_cudnn);
}

void take_cuda_code(Observed& package, const Installation&, Loading&) {
  Component& component = package;
  std::optional<Version> cuda;
  for (const Binary* binary : package.binaries) {
    for (const std::string& name : binary->architectures) {
      if (const auto architecture = Architecture::parse(name)) add_once(component.code.architectures, *architecture);
    }
    if (binary->cuda && (!cuda || binary->cuda < cuda)) cuda = binary->cuda;
    if (binary->ptx_cuda && (!component.code.ptx_cuda || binary->ptx_cuda < component.code.ptx_cuda))
      component.code.ptx_cuda = binary->ptx_cuda;
  }
  if (!component.code.cuda) component.code.cuda = cuda;
  sort_architectures(component.code.architectures);
}

}  // namespace

// NVIDIA's libraries are identified in every build.
const Toolkit cuda_toolkit{read_cuda_binary, describe_cuda_program, open_cuda_parts, take_cuda_code,
                           [](Observed&, const Installation&) {}};

}  // namespace gpuprep
