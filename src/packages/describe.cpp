#include "packages/describe.h"

#include "packages/hooks/hooks.h"
#include "python/distributions.h"
#include "vendors/nvidia/fatbin.h"
#include "vendors/nvidia/identify.h"

namespace gpuprep {
namespace {

/// The lowest version of a library that the build's own requirements allow.
std::optional<Version> pinned_least(const Component& component, const NvidiaLibrary& row, const NvidiaData& nvidia) {
  const auto pin = component.origin.pins.find(
      component.origin.conda ? row.conda : nvidia.wheel_for(row, component.code.cuda.value_or(Version{0}).part(0)));
  const auto range = pin != component.origin.pins.end() ? VersionRange::parse(pin->second) : std::nullopt;
  return range ? range->least() : std::nullopt;
}

void add_version_rules(Component& component, const Installation& installation) {
  const NvidiaData& nvidia = installation.knowledge.nvidia;
  for (const auto& [stem, row] : nvidia.libraries) {
    // The soname of a library with releases of its own follows its major version, not CUDA's.
    const auto least = row.separate ? pinned_least(component, row, nvidia) : std::nullopt;
    if (least) component.loads.sonames.emplace(stem, Soname(stem, std::to_string(least->part(0))));
  }
  for (VersionLimit& limit : rows_for(component, component.data->rows().limits)) {
    VersionRule& rule = limit.rule;
    if (limit.checked && !checks_libraries(component, installation.environment)) continue;
    if (limit.from_pin) {
      const auto least = pinned_least(component, nvidia.at(rule.stem), nvidia);
      if (!least) continue;
      rule.least = least->release();
    }
    const auto same_library = [&](const VersionRule& other) { return other.stem == rule.stem; };
    if (limit.fallback &&
        (std::any_of(component.loads.version_rules.begin(), component.loads.version_rules.end(), same_library) ||
         soname_opened(component, rule.stem, nvidia).major() != rule.least.part(0))) {
      continue;
    }
    component.loads.version_rules.push_back(rule);
  }
}

void add_xla_roots(Component& component, const Installation& installation) {
  const CudaRelease release = installation.knowledge.nvidia.release(component.code.cuda->part(0));
  for (const std::string& pattern : rows_for(component, component.data->rows().xla_roots)) {
    std::string root = replace_all(fill_in(pattern, component), "{compiler}", release.compiler_directory);
    if (pattern.starts_with('$')) {
      root = installation.environment.text(pattern.substr(1));
    } else if (!root.empty() && !root.starts_with('/')) {
      root = (component.xla.directory.empty() ? component.path : component.xla.directory) + "/" + root;
    }
    if (!root.empty()) component.xla.roots.push_back(root);
  }
}

/// For a package without hooks: its CUDA and its architectures are those of the files that it loads.
void describe_from_files(Component& component, const Installation& installation) {
  component.kind = BuildKind::cuda;
  bool needs_cuda_version = false;
  for (const Load& load : rows_for(component, component.data->rows().loads)) {
    needs_cuda_version = needs_cuda_version || (!load.library.empty() && Soname(load.library).suffix().empty());
    if (!component.code.cuda && !load.library.empty()) {
      const NvidiaLibrary* row = installation.knowledge.nvidia.library(Soname(load.library));
      const auto major = Soname(load.library).major();
      if (row != nullptr && row->names_cuda && major) component.code.cuda = Version{*major};
    }
    const std::string path = load.file.empty() ? "" : file_loaded(component, load.file, installation);
    const ObjectFile& file = installation.cache.file(path);
    if (file.fits() && !component.code.cuda)
      component.code.cuda = cuda_of_sonames(*file.elf, installation.knowledge.nvidia);
    if (component.code.architectures.empty()) read_architectures(component, path, installation.cache);
  }
  if (needs_cuda_version && !component.code.cuda)
    component.set_kind(BuildKind::unknown, "its files do not say which CUDA it was built for");
}

void note_absent_loads(Component& component, const Installation& installation) {
  for (const Load& load : loads_of(component)) {
    if (load.file.empty() || load.if_present || (component.kind == BuildKind::cpu && load.need != Need::start))
      continue;
    const std::string path = file_loaded(component, load.file, installation);
    const auto status = installation.files().status(path);
    if (!status && is_absent(status.error()) && (load.need != Need::optional || load.checked))
      component.loads.lacking = path;
  }
}

/// Whether a whole package is absent from a release whose parts are known.
bool lacks_a_part(const Component& component, const Installation& installation) {
  return component.data->has_tested(component) && component.code.cuda &&
         installation.knowledge.nvidia.cuda_releases.contains(component.code.cuda->part(0)) &&
         !installation.files().is_directory(paths::parent(component.loads.lacking));
}

/// Whether the framework and its parts have every file that their installer wrote.
bool is_whole(const Component& component, const Installation& installation) {
  size_t whole = 0;
  for (const Distribution& package : installation.python->packages) {
    const PackageData& data = *component.data;
    if (package.conda || !(has(data.distributions, package.name) || matches_any(data.parts, package.name))) continue;
    if (!has_recorded_files(installation.files(), package)) return false;
    ++whole;
  }
  return whole > 0;
}

}  // namespace

std::optional<Component> describe_package(const PackageData& data, const Installation& installation) {
  const Python& python = *installation.python;
  const CachedFilesystem& files = installation.files();
  const auto found = python.modules.find(data.module);
  const std::string imported = found != python.modules.end() ? found->second : "";
  const auto named = [&](const Distribution& one) { return !one.conda && has(data.distributions, one.name); };
  const auto wheel = std::find_if(python.packages.begin(), python.packages.end(), named);
  // Python takes any directory of that name for a package, such as the one that an uninstall leaves behind.
  const auto marker = files.status(imported + "/__init__.py");
  const bool importable = !imported.empty() && (marker || !is_absent(marker.error()));
  if (!importable && wheel == python.packages.end()) return std::nullopt;

  Component component;
  component.data = &data;
  component.name = data.name;
  component.title = data.title;
  component.path = importable ? imported : paths::parent(wheel->record) + "/" + data.module;
  component.origin.distribution = data.distributions.front();
  const bool editable =
      wheel != python.packages.end() && !files.exists(paths::parent(wheel->record) + "/" + data.module);
  const std::string site = paths::parent(editable ? wheel->record : component.path);
  if (const Distribution* owner = distribution_in(python, site, data.distributions)) {
    component.origin.distribution = owner->name;
    component.version = owner->version;
    component.origin.conda = owner->conda;
    component.origin.pins = read_pins(files, *owner);
  }
  if (!importable && files.is_file(imported)) {
    component.set_kind(BuildKind::broken,
                       formatted("`import {}` gets {} instead; rename that file", data.module, imported));
  } else if (const auto start = files.read_start(component.path + "/__init__.py", 1); !start) {
    mark_unusable(component, component.path + "/__init__.py", start.error());
  } else {
    (hooks_of(data).describe != nullptr ? hooks_of(data).describe : describe_from_files)(component, installation);
  }
  if (component.vendor() || component.kind == BuildKind::cpu) note_absent_loads(component, installation);
  if (importable && !component.loads.lacking.empty() && !lacks_a_part(component, installation) &&
      is_whole(component, installation)) {
    component.set_kind(BuildKind::unknown,
                       formatted("it is installed whole, in a layout that gpuprep does not know: there is no {}",
                                 component.loads.lacking));
  }
  apply_data(component, installation);
  return component;
}

void apply_data(Component& component, const Installation& installation) {
  const PackageData& data = *component.data;
  for (const auto& set : rows_for(component, data.rows().quirks)) set(component.quirks);
  if (component.kind != BuildKind::cuda) return;
  if (component.code.architectures.empty())
    component.code.architectures = rows_for(component, data.rows().architectures);
  add_version_rules(component, installation);
  if (component.code.cuda) add_xla_roots(component, installation);
}

std::string fill_in(std::string text, const Component& component) {
  const std::string version = component.version.value_or("");
  text = replace_all(text, version.empty() ? "=={version}" : "{version}", version.substr(0, version.find('+')));
  text = replace_all(text, "{cuda}", component.code.cuda ? std::to_string(component.code.cuda->part(0)) : "*");
  text = replace_all(text, "{plugin}", component.loads.plugin);
  return replace_all(text, "{toolkit}", component.xla.toolkit);
}

std::vector<Load> loads_of(const Component& component) {
  std::vector<Load> loads;
  for (const auto& [when, load] : component.data->rows().loads) {
    if (!when.holds_for(component)) continue;
    loads.push_back(load);
    if (!component.release() && !when.version.contains(Version{0})) loads.back().if_present = true;
  }
  return loads;
}

bool checks_libraries(const Component& component, const Environment& environment) {
  return component.loads.has_checks && environment.text(component.data->variables.skip_checks).empty();
}

Soname soname_opened(const Component& component, const std::string& library, const NvidiaData& nvidia) {
  if (!nvidia.libraries.contains(library)) return Soname(library);
  const auto known = component.loads.sonames.find(library);
  return known != component.loads.sonames.end()
             ? known->second
             : nvidia.at(library).soname_for(component.code.cuda.value_or(Version{0}));
}

std::string file_loaded(const Component& component, const std::string& pattern, const Installation& installation) {
  const std::string relative = fill_in(pattern, component);
  const std::string own = component.data->module + "/";
  // An editable install's own directory is not on `sys.path`.
  const bool inside = relative.starts_with(own);
  std::string plain =
      inside ? component.path + "/" + relative.substr(own.size()) : paths::parent(component.path) + "/" + relative;
  if (inside && !contains(relative, "*")) return plain;
  if (!inside) return installation.on_python_path(relative).value_or(replace_all(plain, ".*.", "."));
  const Strings found = installation.files().glob(component.path, relative.substr(own.size()));
  return found.empty() ? replace_all(plain, ".*.", ".") : found.front();
}

void mark_unusable(Component& component, const std::string& path, const Error& error) {
  if (is_absent(error)) component.loads.lacking = path;
  component.set_kind(error.system_code == EACCES ? BuildKind::unreadable : BuildKind::broken, error.message);
}

void read_architectures(Component& component, const std::string& path, ObjectCache& cache) {
  const ObjectFile& file = cache.file(path);
  if (!file.fits()) return;
  CompiledCode code = read_fatbin(file.elf->section(".nv_fatbin"));
  file.release_pages();
  component.code.architectures = std::move(code.architectures);
  component.code.ptx_cuda = code.ptx_cuda;
  if (!component.code.cuda) component.code.cuda = code.cuda;
}

}  // namespace gpuprep
