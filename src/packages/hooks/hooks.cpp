#include "packages/hooks/hooks.h"

namespace gpuprep {

Hooks tensorflow_hooks();
Hooks pytorch_hooks();
Hooks jax_hooks();
Hooks onnxruntime_hooks();
Hooks bitsandbytes_hooks();  // NOLINT(readability-redundant-declaration): tidy.py puts its file first.

namespace {

constexpr std::pair<std::string_view, Hooks (*)()> named_hooks[] = {{"tensorflow", tensorflow_hooks},
                                                                    {"pytorch", pytorch_hooks},
                                                                    {"jax", jax_hooks},
                                                                    {"onnxruntime", onnxruntime_hooks},
                                                                    {"bitsandbytes", bitsandbytes_hooks}};

}  // namespace

Hooks hooks_of(const PackageData& data) {
  for (const auto& [name, hooks] : named_hooks) {
    if (name == data.hooks) return hooks();
  }
  return {};
}

Strings hook_names() {
  Strings names;
  for (const auto& [name, hooks] : named_hooks) names.emplace_back(name);
  return names;
}

Result<std::shared_ptr<const Knowledge>> load_knowledge(const Filesystem& files, const Environment& environment) {
  return KnowledgeFiles::find(files, environment).and_then([&](const KnowledgeFiles& found) {
    return Knowledge::read(found, hook_names());
  });
}

}  // namespace gpuprep
