#include "packages/replay.h"

#include "packages/describe.h"
#include "packages/hooks/hooks.h"
#include "packages/toolkit.h"

namespace gpuprep {
namespace {

bool replay_row(const Load& load, Need need, const Component& component, const Installation& installation,
                Loading& loading) {
  const auto loaded = [&](const std::string& name) { return loading.has_loaded(name); };
  const auto first = std::find_if(load.callers.begin(), load.callers.end(), loaded);
  const std::string caller = first != load.callers.end() ? *first : "";
  if (load.hook) {
    if (hooks_of(*component.data).load != nullptr) hooks_of(*component.data).load(component, installation, loading);
    return true;
  }
  if (!load.file.empty()) {
    const std::string path = file_loaded(component, load.file, installation);
    return (load.if_present && !installation.files().exists(path)) || loading.open(path, caller, need, load.global);
  }
  const Soname soname = soname_opened(component, load.library, installation.knowledge.nvidia);
  const auto same_stem = [&](const Library& library) { return library.soname.stem() == soname.stem(); };
  if (load.unless_linked && std::any_of(loading.libraries().begin(), loading.libraries().end(), same_stem)) return true;
  return load.function.empty() ? loading.open(soname.str(), caller, need, load.global)
                               : loading.call(soname.str(), caller, load.function, need);
}

/// The trace does not say which loads matter, nor which were global.
void replay_trace(const Component& component, const Installation& installation, Loading& loading) {
  for (const auto& [name, caller] : component.loads.traced) {
    if (!contains(name, "/") || installation.files().exists(name)) loading.open(name, caller, Need::gpu, true);
  }
  loading.open_cudnn_parts();
}

}  // namespace

Loaded load_native(const std::string& path, ObjectCache& cache, Loading& loading) {
  if (loading.model().is_program(cache.file(path))) return loading.model().startup();
  Loaded loaded = loading.attempt(path);
  loading.record(loaded, Need::start);
  return loaded;
}

void replay_loads(const Component& component, const Installation& installation, Loading& loading) {
  if (!component.loads.traced.empty()) return replay_trace(component, installation, loading);
  if (!component.vendor() && component.kind != BuildKind::cpu) return;
  if (component.is_native() && !load_native(component.path, installation.cache, loading).ok()) return;
  if (component.data == &installation.knowledge.native && component.kind == BuildKind::cuda) {
    const std::string own_name = paths::name(installation.files().real_path(component.path));
    loading.open(std::string(driver_soname), loading.has_loaded("libcudart") ? "libcudart" : own_name, Need::gpu);
  }
  const bool checks = checks_libraries(component, installation.environment);
  bool check_failed = false;  // A framework's checks end at the first failure.
  for (const Load& load : loads_of(component)) {
    if ((component.is_native() && load.library.empty()) ||
        (component.kind == BuildKind::cpu && load.need != Need::start))
      continue;
    loading.reached(check_failed ? Reach::never : load.with_gpu ? Reach::with_gpu : Reach::always);
    const Need need = load.checked && checks ? std::max(load.need, Need::gpu) : load.need;
    if (replay_row(load, need, component, installation, loading)) continue;
    if (load.stops) return;
    check_failed = check_failed || load.checked;
  }
  if (component.vendor()) toolkit_of(component).open_parts(component, installation, loading);
}

}  // namespace gpuprep
