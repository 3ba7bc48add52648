#include "packages/framework.h"

#include "vendors/nvidia/fatbin.h"

namespace gpuprep {

std::optional<uint64_t> MemoryPolicy::share_bytes() const {
  std::optional<uint64_t> least;
  for (const GivenDevice& device : devices) {
    if (device.share_bytes) least = std::min(least.value_or(UINT64_MAX), *device.share_bytes);
  }
  return least;
}

std::optional<std::string> MemoryPolicy::fraction() const {
  std::optional<uint64_t> least;
  for (const GivenDevice& device : devices) {
    if (!device.share_bytes || device.memory_total_bytes.value_or(0) == 0) continue;
    // Just under, since XLA rounds the product up to 2 MiB: it takes 8194 MiB for 0.2 of 40 GiB.
    least = std::min(least.value_or(10000), (*device.share_bytes * 10000 - 1) / *device.memory_total_bytes);
  }
  if (!least) return std::nullopt;
  return formatted("{}.{:04}", *least / 10000, std::max<uint64_t>(*least, 1) % 10000);
}

std::vector<Framework> python_frameworks() {
  return {tensorflow_framework(), pytorch_framework(), jax_framework(), onnxruntime_framework()};
}

Framework framework_of(const Build& build) {
  Framework found = native_framework();
  for (const Framework& framework : python_frameworks()) {
    if (framework.name != build.name) continue;
    if (!build.native) return framework;
    found.memory = framework.memory;
  }
  return found;
}

void mark_unreadable(Build& build, const std::string& why) {
  build.kind = BuildKind::unreadable;
  build.remark = why;
}

void read_architectures(Build& build, const std::string& path, FileStore& store) {
  const StoredFile& file = store.file(path);
  if (!file.fits()) return;
  CompiledCode code = read_fatbin(file.elf->section(".nv_fatbin"));
  file.shed();
  build.architectures = std::move(code.architectures);
  if (!build.cuda) build.cuda = code.cuda;
}

}  // namespace gpuprep
