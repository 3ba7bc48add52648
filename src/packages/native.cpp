// Programs and libraries that link CUDA, HIP or a framework's native library.
#include "packages/describe.h"
#include "packages/hooks/hooks.h"
#include "packages/replay.h"

#include "vendors/backend.h"

namespace gpuprep {

std::optional<Component> describe_native(const std::string& path, Loading loading, const Installation& installation) {
  const Knowledge& knowledge = installation.knowledge;
  Component component;
  component.data = &knowledge.native;
  component.name = knowledge.native.name;
  component.title = paths::name(path);
  component.path = path;
  component.role = Role::native;
  component.set_vendor(default_vendor);  // Unless its files show another.
  Loaded loaded = load_native(path, installation.cache, loading);
  loaded.lookups.push_back({paths::name(path), "", LibraryState::found, path});
  bool uses_gpu = false;
  for (const PackageData& data : knowledge.frameworks) {
    for (const std::string& stem : data.libraries.native) {
      const auto named = [&](const Lookup& lookup) { return Soname(lookup.name).stem() == stem; };
      const auto library = std::find_if(loaded.lookups.begin(), loaded.lookups.end(), named);
      uses_gpu = uses_gpu || library != loaded.lookups.end();
      if (library == loaded.lookups.end() || library->state != LibraryState::found ||
          hooks_of(data).describe_native == nullptr)
        continue;
      component.data = &data;
      component.name = data.name;
      component.title = data.title;
      hooks_of(data).describe_native(component, library->path, installation);
      apply_data(component, installation);
      return component;
    }
  }
  for (const Vendor vendor : all_vendors) {
    if (backend_of(vendor).describe_program(component, loaded, installation)) return component;
  }
  for (const Lookup& lookup : loaded.lookups)
    uses_gpu = uses_gpu || is_driver(Soname(lookup.name)) || knowledge.is_gpu_library(Soname(lookup.name));
  return uses_gpu ? std::optional(component) : std::nullopt;
}

}  // namespace gpuprep
