#include <set>

#include "packages/describe.h"
#include "packages/gpu_packages.h"
#include "packages/hooks/hooks.h"
#include "packages/replay.h"
#include "packages/toolkit.h"

namespace gpuprep {
namespace {

class PackageReplay {
 public:
  PackageReplay(Observed& package, const Installation& installation, Loading& loading)
      : package_(package),
        component_(package),
        contents_(*package.contents),
        installation_(installation),
        nvidia_(installation.knowledge.nvidia),
        loading_(loading) {}

  void follow_data() {
    for (const Load& load : rows_for(component_, component_.data->rows().loads)) {
      if (!load.library.empty()) open_library(load);
      const auto choose = hooks_of(*component_.data).choose_file;
      if (const std::string path = load.hook && choose != nullptr ? choose(component_, installation_) : "";
          !path.empty())
        open_file(path, load);
      if (load.file.empty()) continue;
      for (const Binary* binary : binaries_named(component_, load.file)) open_file(binary->path, load);
    }
    if (!component_.parent) loading_.open_cudnn_parts();
    take_gpu_code();
  }

  /// Nothing says which files the package loads, so each root is tried.
  void try_roots() {
    struct Failure {
      const Binary* root;
      Loaded loaded;
      bool has_variants;
    };
    std::vector<Failure> failures;
    for (const auto& family : gpu_roots(component_)) {
      std::vector<Failure> failed;
      for (const Binary* root : family) {
        Loaded loaded = open_with_providers(root->path);
        if (loaded.ok()) {
          keep(loaded, Need::start);
        } else {
          failed.push_back({root, std::move(loaded), family.size() > 1});
        }
      }
      if (failed.size() == family.size()) std::move(failed.begin(), failed.end(), std::back_inserter(failures));
    }
    const bool any_loads = !used_.empty();
    for (const auto& [root, loaded, has_variants] : failures) {
      const Doubt doubt = has_variants && !root->damaged ? Doubt::always : doubt_of(*root, loaded, any_loads);
      loading_.record(loaded, Need::start, doubt);
      if (doubt != Doubt::always) used_.insert(root->path);
    }
    take_gpu_code();
    open_named_libraries();
  }

 private:
  void keep(const Loaded& loaded, Need need) {
    loading_.record(loaded, need);
    if (need == Need::optional) return;
    for (const Lookup& lookup : loaded.lookups) {
      if (lookup.path.starts_with(contents_.site)) used_.insert(installation_.files().normalized(lookup.path));
    }
  }

  void open_file(const std::string& path, const Load& load) {
    for (const Lookup& lookup : load.finds_wheels ? loading_.attempt(path).lookups : std::vector<Lookup>()) {
      if (lookup.state == LibraryState::missing) loading_.attempt(found_in_installs(Soname(lookup.name), ""));
    }
    keep(loading_.attempt(path, {}, load.global), load.need);
  }

  void open_library(const Load& load) {
    if (!component_.code.cuda && nvidia_.libraries.contains(load.library)) return;
    const Soname soname = soname_opened(component_, load.library, nvidia_);
    const auto loaded = [&](const std::string& name) { return loading_.has_loaded(name); };
    const auto first = std::find_if(load.callers.begin(), load.callers.end(), loaded);
    const std::string caller = first != load.callers.end() ? *first : "";
    std::string name = soname.str();
    if (load.finds_wheels && !loading_.has_loaded(name)) name = found_in_installs(soname, caller);
    loading_.open(name, caller, load.need, load.global);
  }

  /// As cuda-pathfinder looks: in the wheels and the conda prefix, by the loader's search, and then in toolkits.
  std::string found_in_installs(const Soname& soname, const std::string& caller) {
    const Python& python = *installation_.python;
    const CachedFilesystem& files = installation_.files();
    for (const CudaInstall& install : find_cuda_installs(&python, installation_.environment, nvidia_, files)) {
      for (const std::string& directory : install.library_directories) {
        // NVVM's wheel for CUDA 12 has only the name without a version.
        std::string path = directory + "/" + soname.str();
        if (!files.exists(path)) path = formatted("{}/{}.so", directory, soname.stem());
        const ObjectFile& file = installation_.cache.file(path);
        if (!file.fits() || file.elf->soname != soname.str()) continue;
        return python.holds(path) || !loading_.attempt(soname.str(), caller).ok() ? path : soname.str();
      }
    }
    return soname.str();
  }

  /// A file of the environment that would supply what a lookup lacked, and that has not been tried.
  std::string provider_for(const Lookup& lookup, std::set<std::string>& tried) const {
    if (lookup.state == LibraryState::missing) {
      for (const std::string& path : contents_.providers) {
        if (paths::name(path) == lookup.name && tried.insert(path).second) return path;
      }
    }
    if (lookup.lacking.empty() || is_parents(lookup.lacking.front())) return "";
    for (const Binary& other : contents_.binaries) {
      if (other.damaged || other.is_module || tried.contains(other.path)) continue;
      const ObjectFile& file = installation_.cache.file(other.path);
      if (file.fits() && file.elf->exports(lookup.lacking.front())) return *tried.insert(other.path).first;
    }
    return "";
  }

  /// Its Python code is taken to load first whatever of the environment's the file needs, but for NVIDIA's libraries.
  Loaded open_with_providers(const std::string& path, int depth = 0) {
    constexpr int depth_limit = 4;
    constexpr size_t provider_limit = 32;
    Loaded loaded = loading_.attempt(path, {}, depth > 0);
    std::set<std::string> tried{path};
    while (!loaded.ok() && contents_.loads_libraries && depth < depth_limit && tried.size() < provider_limit) {
      std::string provider;
      for (const Lookup& lookup : loaded.lookups) {
        if (provider.empty()) provider = provider_for(lookup, tried);
      }
      if (provider.empty()) break;
      if (!failed_providers_.contains(provider)) {
        if (Loaded own = open_with_providers(provider, depth + 1); !own.ok())
          failed_providers_[provider] = std::move(own);
      }
      if (!failed_providers_.contains(provider)) loaded = loading_.attempt(path, {}, depth > 0);
    }
    // Where the environment has the file, the cause is why that does not load.
    for (const Lookup& lookup : loaded.lookups) {
      for (const auto& [provider, failure] : failed_providers_) {
        if (lookup.state == LibraryState::missing && paths::name(provider) == lookup.name) return failure;
      }
    }
    return loaded;
  }

  bool is_parents(const std::string& symbol) const {
    return component_.parent && matches_any(component_.parent->data->extensions.symbols, symbol);
  }

  /// Whether the file wants something of its parent, or of the parent's CUDA, that is not there.
  bool misfits_parent(const Binary& root, const Loaded& loaded) const {
    const auto& cuda = component_.parent->cuda;
    const bool other_cuda = root.cuda && (!cuda || cuda->part(0) != root.cuda->part(0));
    return std::any_of(loaded.lookups.begin(), loaded.lookups.end(), [&](const Lookup& lookup) {
      const Soname soname(lookup.name);
      if (lookup.state != LibraryState::missing)
        return std::any_of(lookup.lacking.begin(), lookup.lacking.end(), [&](const auto& s) { return is_parents(s); });
      return has(component_.parent->data->extensions.libraries, soname.stem()) ||
             (other_cuda && nvidia_.library(soname) != nullptr);
    });
  }

  Doubt doubt_of(const Binary& root, const Loaded& loaded, bool any_loads) const {
    const bool extension = !root.framework.empty();
    if (root.damaged || (extension && misfits_parent(root, loaded))) return Doubt::none;
    if (!contents_.loads_libraries && (extension || root.is_module)) return Doubt::none;
    const auto works_without = [](const Binary& other) { return other.is_module && !other.uses_gpu; };
    const bool may_be_optional = any_loads || component_.origin.transitive ||
                                 std::any_of(contents_.binaries.begin(), contents_.binaries.end(), works_without);
    return may_be_optional ? Doubt::always : Doubt::if_installed;
  }

  /// A binary may name several versions of a library, and be content with any.
  void open_named_libraries() {
    const auto required = [&](const std::string& name) { return component_.origin.pins.contains(name); };
    if (std::any_of(nvidia_.library_finders.begin(), nvidia_.library_finders.end(), required)) return;
    for (const Binary* binary : package_.binaries) {
      std::vector<Loaded> failed;
      for (const std::string& name : binary->opens) {
        if (loading_.has_loaded(std::string(Soname(name).stem()) + ".so")) continue;
        Loaded loaded = loading_.attempt(name, paths::name(binary->path));
        loaded.ok() ? loading_.record(loaded, Need::optional) : failed.push_back(std::move(loaded));
      }
      for (const Loaded& loaded : failed) {
        if (!loading_.has_loaded(std::string(Soname(loaded.lookups.front().name).stem()) + ".so"))
          loading_.record(loaded, Need::feature, Doubt::always);
      }
    }
  }

  void take_gpu_code() {
    for (const Binary& binary : contents_.binaries) {
      if (used_.contains(binary.path)) package_.binaries.push_back(&binary);
    }
    toolkit_of(component_).take_code(package_, installation_, loading_);
  }

  Observed& package_;
  Component& component_;
  const Contents& contents_;
  const Installation& installation_;
  const NvidiaData& nvidia_;
  Loading& loading_;
  std::set<std::string> used_;  ///< The paths of the files that it needs, whether or not they load.
  std::map<std::string, Loaded> failed_providers_;
};

}  // namespace

void replay_package(Observed& package, const Installation& installation, Loading& loading) {
  PackageReplay replay(package, installation, loading);
  if (!package.loads.traced.empty()) {
    replay_loads(package, installation, loading);
  } else if (package.described) {
    replay.follow_data();
  } else {
    replay.try_roots();
  }
}

}  // namespace gpuprep
