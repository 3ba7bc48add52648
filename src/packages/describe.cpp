#include "packages/describe.h"

#include "packages/hooks/hooks.h"
#include "python/distributions.h"
#include "vendors/nvidia/fatbin.h"
#include "vendors/nvidia/identify.h"

namespace gpuprep {
namespace {

/// The lowest version of a library that the build's own requirements allow.
std::optional<Version> pinned_least(const Build& build, const NvidiaLibrary& row, const NvidiaData& nvidia) {
  const auto pin =
      build.pins.find(build.conda ? row.conda : nvidia.wheel_for(row, build.cuda.value_or(Version{0}).part(0)));
  const auto range = pin != build.pins.end() ? VersionRange::parse(pin->second) : std::nullopt;
  return range ? range->least() : std::nullopt;
}

void add_version_rules(Build& build, const Installation& installation) {
  const NvidiaData& nvidia = installation.knowledge.nvidia;
  for (const auto& [stem, row] : nvidia.libraries) {
    // The soname of a library with releases of its own follows its major version, not CUDA's.
    const auto least = row.separate ? pinned_least(build, row, nvidia) : std::nullopt;
    if (least) build.sonames.emplace(stem, Soname(stem, std::to_string(least->part(0))));
  }
  for (VersionLimit& limit : rows_for(build, build.data->rows().limits)) {
    VersionRule& rule = limit.rule;
    if (limit.checked && !checks_libraries(build, installation.environment)) continue;
    if (limit.from_pin) {
      const auto least = pinned_least(build, nvidia.at(rule.stem), nvidia);
      if (!least) continue;
      rule.least = least->release();
    }
    const auto same_library = [&](const VersionRule& other) { return other.stem == rule.stem; };
    if (limit.fallback && (std::any_of(build.version_rules.begin(), build.version_rules.end(), same_library) ||
                           soname_opened(build, rule.stem, nvidia).major() != rule.least.part(0))) {
      continue;
    }
    build.version_rules.push_back(rule);
  }
}

void add_xla_roots(Build& build, const Installation& installation) {
  const CudaRelease release = installation.knowledge.nvidia.release(build.cuda->part(0));
  for (const std::string& pattern : rows_for(build, build.data->rows().xla_roots)) {
    std::string root = replace_all(fill_in(pattern, build), "{compiler}", release.compiler_directory);
    if (pattern.starts_with('$')) {
      root = installation.environment.text(pattern.substr(1));
    } else if (!root.empty() && !root.starts_with('/')) {
      root = (build.xla_directory.empty() ? build.path : build.xla_directory) + "/" + root;
    }
    if (!root.empty()) build.xla_roots.push_back(root);
  }
}

/// For a package without hooks: its CUDA and its architectures are those of the files that it loads.
void describe_from_files(Build& build, const Installation& installation) {
  build.kind = BuildKind::cuda;
  bool needs_cuda_version = false;
  for (const Load& load : rows_for(build, build.data->rows().loads)) {
    needs_cuda_version = needs_cuda_version || (!load.library.empty() && Soname(load.library).suffix().empty());
    if (!build.cuda && !load.library.empty()) {
      const NvidiaLibrary* row = installation.knowledge.nvidia.library(Soname(load.library));
      const auto major = Soname(load.library).major();
      if (row != nullptr && row->names_cuda && major) build.cuda = Version{*major};
    }
    const std::string path = load.file.empty() ? "" : file_loaded(build, load.file, installation);
    const ObjectFile& file = installation.cache.file(path);
    if (file.fits() && !build.cuda) build.cuda = cuda_of_sonames(*file.elf, installation.knowledge.nvidia);
    if (build.architectures.empty()) read_architectures(build, path, installation.cache);
  }
  if (needs_cuda_version && !build.cuda)
    build.set_kind(BuildKind::unknown, "its files do not say which CUDA it was built for");
}

void note_absent_loads(Build& build, const Installation& installation) {
  for (const Load& load : loads_of(build)) {
    if (load.file.empty() || load.if_present || (build.kind == BuildKind::cpu && load.need != Need::start)) continue;
    const std::string path = file_loaded(build, load.file, installation);
    const auto status = installation.files().status(path);
    if (!status && is_absent(status.error()) && (load.need != Need::optional || load.checked)) build.lacking = path;
  }
}

/// Whether a whole package is absent from a release whose parts are known.
bool lacks_a_part(const Build& build, const Installation& installation) {
  return build.data->has_tested(build) && build.cuda &&
         installation.knowledge.nvidia.cuda_releases.contains(build.cuda->part(0)) &&
         !installation.files().is_directory(paths::parent(build.lacking));
}

/// Whether the framework and its parts have every file that their installer wrote.
bool is_whole(const Build& build, const Installation& installation) {
  size_t whole = 0;
  for (const Distribution& package : installation.python->packages) {
    const PackageData& data = *build.data;
    if (package.conda || !(has(data.distributions, package.name) || matches_any(data.parts, package.name))) continue;
    if (!has_recorded_files(installation.files(), package)) return false;
    ++whole;
  }
  return whole > 0;
}

}  // namespace

std::optional<Build> describe_package(const PackageData& data, const Installation& installation) {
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

  Build build;
  build.data = &data;
  build.name = data.name;
  build.title = data.title;
  build.path = importable ? imported : paths::parent(wheel->record) + "/" + data.module;
  build.package = data.distributions.front();
  const bool editable =
      wheel != python.packages.end() && !files.exists(paths::parent(wheel->record) + "/" + data.module);
  const std::string site = paths::parent(editable ? wheel->record : build.path);
  if (const Distribution* owner = distribution_in(python, site, data.distributions)) {
    build.package = owner->name;
    build.version = owner->version;
    build.conda = owner->conda;
    build.pins = read_pins(files, *owner);
  }
  if (!importable && files.is_file(imported)) {
    build.set_kind(BuildKind::broken,
                   formatted("`import {}` gets {} instead; rename that file", data.module, imported));
  } else if (const auto start = files.read_start(build.path + "/__init__.py", 1); !start) {
    mark_unusable(build, build.path + "/__init__.py", start.error());
  } else {
    (hooks_of(data).describe != nullptr ? hooks_of(data).describe : describe_from_files)(build, installation);
  }
  if (build.vendor() || build.kind == BuildKind::cpu) note_absent_loads(build, installation);
  if (importable && !build.lacking.empty() && !lacks_a_part(build, installation) && is_whole(build, installation)) {
    build.set_kind(
        BuildKind::unknown,
        formatted("it is installed whole, in a layout that gpuprep does not know: there is no {}", build.lacking));
  }
  apply_data(build, installation);
  return build;
}

void apply_data(Build& build, const Installation& installation) {
  const PackageData& data = *build.data;
  for (const auto& set : rows_for(build, data.rows().quirks)) set(build.quirks);
  if (build.kind != BuildKind::cuda) return;
  if (build.architectures.empty()) build.architectures = rows_for(build, data.rows().architectures);
  add_version_rules(build, installation);
  if (build.cuda) add_xla_roots(build, installation);
}

std::string fill_in(std::string text, const Build& build) {
  const std::string version = build.version.value_or("");
  text = replace_all(text, version.empty() ? "=={version}" : "{version}", version.substr(0, version.find('+')));
  text = replace_all(text, "{cuda}", build.cuda ? std::to_string(build.cuda->part(0)) : "*");
  text = replace_all(text, "{plugin}", build.plugin);
  return replace_all(text, "{toolkit}", build.toolkit);
}

std::vector<Load> loads_of(const Build& build) {
  std::vector<Load> loads;
  for (const auto& [when, load] : build.data->rows().loads) {
    if (!when.holds_for(build)) continue;
    loads.push_back(load);
    if (!build.release() && !when.version.contains(Version{0})) loads.back().if_present = true;
  }
  return loads;
}

bool checks_libraries(const Build& build, const Environment& environment) {
  return build.has_checks && environment.text(build.data->skip_checks_variable).empty();
}

Soname soname_opened(const Build& build, const std::string& library, const NvidiaData& nvidia) {
  if (!nvidia.libraries.contains(library)) return Soname(library);
  const auto known = build.sonames.find(library);
  return known != build.sonames.end() ? known->second : nvidia.at(library).soname_for(build.cuda.value_or(Version{0}));
}

std::string file_loaded(const Build& build, const std::string& pattern, const Installation& installation) {
  const std::string relative = fill_in(pattern, build);
  const std::string own = build.data->module + "/";
  // An editable install's own directory is not on `sys.path`.
  const bool inside = relative.starts_with(own);
  std::string plain =
      inside ? build.path + "/" + relative.substr(own.size()) : paths::parent(build.path) + "/" + relative;
  if (inside && !contains(relative, "*")) return plain;
  if (!inside) return installation.on_python_path(relative).value_or(replace_all(plain, ".*.", "."));
  const Strings found = installation.files().glob(build.path, relative.substr(own.size()));
  return found.empty() ? replace_all(plain, ".*.", ".") : found.front();
}

void mark_unusable(Build& build, const std::string& path, const Error& error) {
  if (is_absent(error)) build.lacking = path;
  build.set_kind(error.system_code == EACCES ? BuildKind::unreadable : BuildKind::broken, error.message);
}

void read_architectures(Build& build, const std::string& path, ObjectCache& cache) {
  const ObjectFile& file = cache.file(path);
  if (!file.fits()) return;
  CompiledCode code = read_fatbin(file.elf->section(".nv_fatbin"));
  file.release_pages();
  build.architectures = std::move(code.architectures);
  build.ptx_cuda = code.ptx_cuda;
  if (!build.cuda) build.cuda = code.cuda;
}

}  // namespace gpuprep
