#include "engine/hip_runtimes.h"

#include "knowledge/knowledge.h"
#include "vendors/amd/runtime.h"

namespace gpuprep {
namespace {

/// Adds a library after those that it needs or opens, as the program's own search has found them. The helper's search
/// may lead elsewhere.
void add_with_dependencies(Strings& order, const std::string& path, const Loading& loading, const AmdData& amd,
                           ObjectCache& cache, int depth = 0) {
  if (has(order, path) || !cache.file(path).fits() || depth > 16) return;
  const RocmLibrary* row = amd.library(Soname(path));
  for (const auto& [soname, found] : loading.paths()) {
    // The helper has a glibc of its own.
    if (has(Strings{"libc", "libm", "libdl", "librt", "libpthread"}, soname.stem()) || soname.str().starts_with("ld-"))
      continue;
    if (has(cache.file(path).elf->needed, soname.str()) || (row != nullptr && has(row->opens, soname.stem())))
      add_with_dependencies(order, found, loading, amd, cache, depth + 1);
  }
  add_once(order, path);
}

}  // namespace

GpuRuntime HipRuntimes::answer(const Observed& framework, const Loading& loading, const Report& report,
                               const VariableChanges& changes) {
  const AmdStack& stack = report.host.amd;
  const AmdData& amd = report.knowledge->amd;
  const auto& libraries = framework.libraries;
  const auto hip = std::find_if(libraries.begin(), libraries.end(), [](const Library& one) {
    return is_hip(one.soname) && one.state == LibraryState::found;
  });
  GpuRuntime modelled =
      model_hip(stack, report.variables, &amd, hip != libraries.end() ? hip->file->version : std::nullopt);
  const auto stops_hip = [&](const Library& one) {
    const Soname user(one.needed_by);
    return one.state != LibraryState::found && (is_hip(user) || user.stem() == "libhsa-runtime64");
  };
  if (hip == libraries.end() || report.scope != Scope::here || stack.gpus.empty() || stack.kfd != NodeAccess::open ||
      std::any_of(libraries.begin(), libraries.end(), stops_hip))
    return modelled;
  Strings files;
  add_with_dependencies(files, hip->file->path, loading, amd, *cache_);
  Strings key = files;
  for (const VariableChange& change : changes) append(key, {change.name, change.value.value_or("")});
  if (!answers_.contains(key))
    answers_[key] = ask_hip(context_->with(changed(context_->environment, changes)), files, stack, amd);
  return answers_[key];
}

void HipRuntimes::settle(Report& report, const std::vector<Loading>& loadings, const VariableChanges& changes) {
  if (report.backend == Backend::cpu || report.scope == Scope::build_only) return;
  report.host.amd.hip = model_hip(report.host.amd, report.variables);
  const std::vector<Observed*> all = report.all();
  bool first = true;
  for (size_t i = 0; i < all.size(); ++i) {
    const Component& component = *all[i];
    if (component.kind != BuildKind::rocm || component.parent) continue;
    all[i]->own_driver = answer(*all[i], loadings[i], report, changes);
    if ((!component.is_package() || component.standalone) && std::exchange(first, false))
      report.host.amd.hip = *all[i]->own_driver;
  }
}

}  // namespace gpuprep
