// Source: bitsandbytes/cextension.py in the wheels of 0.45.5, 0.48.2 and 0.50.2.
#include "knowledge/words.h"
#include "packages/gpu_packages.h"
#include "packages/hooks/hooks.h"

namespace gpuprep {
namespace {

/// It has a library for each of several CUDA releases, and takes its parent's.
std::string choose_bitsandbytes_library(Component& component, const Installation& installation) {
  constexpr const char* variable = "BNB_CUDA_VERSION";
  if (!component.parent->cuda) return "";
  std::map<int, std::string> libraries;  // By the number in their names: 128 for CUDA 12.8.
  for (const Binary* binary : binaries_named(component, "bitsandbytes/libbitsandbytes_cuda*.so")) {
    if (const auto number = parse_integer<int>(*text_after(paths::name(binary->path), "_cuda", ".")))
      libraries[*number] = binary->path;
  }
  const bool recent = component.release() >= Version{0, 50};
  const auto value = installation.environment.get(variable);
  const bool told = value && (recent || !value->empty());
  const int major = component.parent->cuda->part(0);
  const int wanted = told ? parse_integer<int>(*value).value_or(0) : major * 10 + component.parent->cuda->part(1);
  auto chosen = libraries.find(wanted);
  for (auto other = libraries.begin(); recent && !told && other != libraries.end(); ++other) {
    if (other->first / 10 == major && (other->first <= wanted || chosen == libraries.end())) chosen = other;
  }
  if (chosen == libraries.end()) {
    const std::string path =
        formatted("{}/libbitsandbytes_cuda{}.so", component.path, told ? *value : std::to_string(wanted));
    if (told) {
      component.settings.invalid = BadSetting{variable, *value, "", say::library::no_such_file(path)};
    } else {
      component.loads.lacking = path;
    }
    return "";
  }
  if (told) component.settings.selects_file = {variable, *value};
  component.code.cuda = Version{chosen->first / 10, chosen->first % 10};
  return chosen->second;
}

}  // namespace

Hooks bitsandbytes_hooks() { return {.choose_file = choose_bitsandbytes_library}; }

}  // namespace gpuprep
