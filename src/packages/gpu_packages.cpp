#include "packages/gpu_packages.h"

#include "packages/describe.h"
#include "packages/inventory.h"
#include "packages/toolkit.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

std::string relative_path(const Binary& binary, const Contents& contents) {
  return binary.path.starts_with(contents.site + "/") ? binary.path.substr(contents.site.size() + 1) : binary.path;
}

/// The one that its data names, or else the first that it links, preferring those that are installed.
std::optional<Parent> find_parent(const Build& package, const std::vector<Build>& frameworks,
                                  const Knowledge& knowledge) {
  Strings names{package.data->parent};
  for (const Binary& binary : package.contents->binaries) {
    if (package.data == &knowledge.undescribed) add_once(names, binary.framework);
  }
  std::erase(names, "");
  for (const std::string& name : names) {
    for (const Build& framework : frameworks) {
      if (framework.data != knowledge.framework(name) || framework.native) continue;
      return Parent{framework.data, framework.package, framework.version, framework.cuda};
    }
  }
  for (const std::string& name : names) {
    const PackageData* data = knowledge.framework(name);
    const auto pinned = [&](const std::string& distribution) { return package.pins.contains(distribution); };
    if (name == package.data->parent || std::any_of(data->distributions.begin(), data->distributions.end(), pinned))
      return Parent{data};
  }
  return std::nullopt;
}

/// The release in a local version such as "0.23.0+cu128".
std::optional<Version> cuda_in_version(std::string_view version) {
  const auto digits = Version::parse(text_after(version, "+cu", ".").value_or(""));
  return digits >= Version{100} ? std::optional(Version{digits->part(0) / 10, digits->part(0) % 10}) : std::nullopt;
}

/// Unknown where its binaries are for several.
std::optional<Version> find_cuda(const Build& package, const Installation& installation) {
  if (!package.data->cuda_of.empty()) {
    const Distribution* other = installation.python->package(package.data->cuda_of);
    const auto version = Version::parse(other != nullptr ? other->version : "");
    return version ? std::optional(Version{version->part(0)}) : std::nullopt;
  }
  if (auto named = cuda_in_version(package.version.value_or(""))) return named;
  if (package.quirks.same_cuda_parts > 0) {  // PyPI takes no local versions, but the package still knows its own.
    const std::string source = installation.files().read(package.path + "/version.py").value_or("");
    if (auto named = cuda_in_version(assigned_value(source, "__version__").value_or(""))) return named;
  }
  std::optional<Version> cuda;
  for (const Binary& binary : package.contents->binaries) {
    if (cuda && binary.cuda && cuda->part(0) != binary.cuda->part(0)) return std::nullopt;
    cuda = std::max(cuda, binary.cuda);
  }
  return cuda;
}

bool has_described_layout(const Build& package) {
  const std::vector<Load> loads = rows_for(package, package.data->rows().loads);
  return std::none_of(loads.begin(), loads.end(), [&](const Load& load) {
    return !load.file.empty() && !load.if_present && load.need != Need::optional &&
           binaries_named(package, load.file).empty();
  });
}

/// The top-level package of each root, and the roots themselves where no others could take their place.
void choose_imports(Build& package, const Installation& installation) {
  const Contents& contents = *package.contents;
  if (!package.data->module.empty()) package.modules = {package.data->module};
  const auto families = package.described ? std::vector<std::vector<const Binary*>>() : gpu_roots(package);
  for (const auto& family : families) {
    const Binary& root = *family.front();
    Strings parts = split(relative_path(root, contents), "/");
    for (size_t depth = 1; depth < parts.size(); ++depth) {
      const Strings outer(parts.begin(), parts.begin() + static_cast<std::ptrdiff_t>(depth));
      if (!installation.files().exists(contents.site + "/" + join(outer, "/") + "/__init__.py")) continue;
      add_once(package.modules, join(outer, "."));
      break;
    }
    if (family.size() > 1 || (root.framework.empty() && families.size() > 1)) continue;
    parts.back() = parts.back().substr(0, parts.back().find('.'));
    if (root.is_module) {
      add_once(package.modules, join(parts, "."));
    } else if (!root.framework.empty()) {
      package.files.push_back(root.path);
    }
  }
}

void describe_contents(Build& package, const std::vector<Build>& frameworks, const Installation& installation) {
  const Contents& contents = *package.contents;
  const PackageData& data = *package.data;
  const auto any = [&](auto test) { return std::any_of(contents.binaries.begin(), contents.binaries.end(), test); };
  package.parent = find_parent(package, frameworks, installation.knowledge);
  package.kind = toolkit_kind(package, frameworks);
  package.quirks.raises_with_old_driver = package.parent.has_value();
  for (const auto& set : rows_for(package, data.rows().quirks)) set(package.quirks);
  package.described =
      &data != &installation.knowledge.undescribed && data.speaks_of(package) && has_described_layout(package);
  if (package.path.empty()) {
    const auto roots = gpu_roots(package);
    const std::string inside = roots.empty() ? "" : relative_path(*roots.front().front(), contents);
    package.path = inside.empty() ? contents.record : contents.site + "/" + inside.substr(0, inside.find('/'));
  }
  package.cuda = find_cuda(package, installation);
  choose_imports(package, installation);
  const bool has_kernels = any([](const Binary& binary) { return binary.has_gpu_code(); });
  const bool links_framework = any([](const Binary& binary) { return !binary.framework.empty(); });
  package.standalone = data.standalone || (&data == &installation.knowledge.undescribed && has_kernels &&
                                           !links_framework && !package.side_dependency);
  if (!contents.problem.empty()) {
    package.set_kind(BuildKind::unknown, contents.problem);
  } else if (data.has_kernels && !has_kernels && !any([](const Binary& binary) { return binary.damaged; })) {
    package.set_kind(BuildKind::cpu, "its files hold no code for a GPU");
  }
}

}  // namespace

std::vector<const Binary*> binaries_named(const Build& package, const std::string& pattern) {
  std::vector<const Binary*> found;
  for (const Binary& binary : package.contents->binaries) {
    if (matches(pattern, relative_path(binary, *package.contents))) found.push_back(&binary);
  }
  return found;
}

std::vector<std::vector<const Binary*>> gpu_roots(const Build& package) {
  std::map<std::string, std::vector<const Binary*>> families;
  for (const Binary& binary : package.contents->binaries) {
    const bool fits_parent =
        binary.framework.empty() || (package.parent && package.parent->data->name == binary.framework);
    if (binary.is_root && ((binary.uses_gpu && fits_parent) || binary.damaged))
      families[join(words(binary.path, "0123456789"), "#")].push_back(&binary);
  }
  std::vector<std::vector<const Binary*>> roots;
  roots.reserve(families.size());
  for (auto& [shape, family] : families) roots.push_back(std::move(family));
  return roots;
}

std::vector<Build> describe_gpu_packages(const std::shared_ptr<const Inventory>& inventory,
                                         std::vector<Build>& frameworks, const Installation& installation) {
  for (Build& framework : frameworks) framework.side_dependency = has(inventory->required, framework.package);
  std::map<std::string_view, const Distribution*> by_record;
  for (const Distribution& distribution : installation.python->packages) by_record[distribution.record] = &distribution;
  std::vector<Build> packages;
  for (const Contents& contents : inventory->packages) {
    const Distribution& distribution = *by_record.at(contents.record);
    Build package;
    package.contents = {inventory, &contents};
    package.data = &installation.knowledge.package(distribution.name);
    package.name = package.package = distribution.name;
    package.title = package.data->title.empty() ? distribution.name : package.data->title;
    package.version = distribution.version;
    package.conda = distribution.conda;
    package.side_dependency = has(inventory->required, distribution.name);
    package.pins = read_pins(installation.files(), distribution, Requirements::unconditional);
    if (!package.data->module.empty()) package.path = contents.site + "/" + package.data->module;
    describe_contents(package, frameworks, installation);
    // What only adds to a framework that it does not require is of no concern without that.
    const bool idle = package.data == &installation.knowledge.undescribed && !package.parent && package.vendor() &&
                      gpu_roots(package).empty();
    if (!idle) packages.push_back(std::move(package));
  }
  std::stable_sort(packages.begin(), packages.end(), [](const Build& a, const Build& b) { return a.name < b.name; });
  return packages;
}

std::optional<Build> describe_extension(const std::string& path, const std::vector<Build>& frameworks,
                                        const Installation& installation) {
  Build package;
  package.contents = std::make_shared<const Contents>(contents_of_library(path, installation));
  package.data = &installation.knowledge.undescribed;
  package.name = package.title = paths::name(path);
  package.path = path;
  describe_contents(package, frameworks, installation);
  package.modules.clear();
  package.files = {path};
  return package.parent ? std::optional(package) : std::nullopt;
}

}  // namespace gpuprep
