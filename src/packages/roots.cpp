#include "packages/roots.h"

#include <set>

#include "packages/gpu_packages.h"
#include "vendors/data_rows.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

void note_used(Observed& package, const std::string& path) {
  for (const Binary& binary : package.contents->binaries) {
    if (binary.path == path) add_once(package.binaries, &binary);
  }
  std::sort(package.binaries.begin(), package.binaries.end());  // In the order of its contents.
}

class RootReplay {
 public:
  RootReplay(Observed& package, const Installation& installation, Loading& loading)
      : package_(package), contents_(*package.contents), installation_(installation), loading_(loading) {}

  void try_roots() {
    struct Failure {
      const Binary* root;
      Loaded loaded;
      bool has_variants;
    };
    std::vector<Failure> failures;
    for (const auto& family : gpu_roots(package_)) {
      std::vector<Failure> failed;
      for (const Binary* root : family) {
        Loaded loaded = open_with_providers(root->path);
        if (loaded.ok()) {
          loading_.record(loaded, Need::start);
          note_used_binaries(package_, loaded, installation_.files());
        } else {
          failed.push_back({root, std::move(loaded), family.size() > 1});
        }
      }
      if (failed.size() == family.size()) std::move(failed.begin(), failed.end(), std::back_inserter(failures));
    }
    const bool any_loads = !package_.binaries.empty();
    for (const auto& [root, loaded, has_variants] : failures) {
      const Doubt doubt = has_variants && !root->damaged ? Doubt::always : doubt_of(*root, loaded, any_loads);
      loading_.record(loaded, Need::start, doubt);
      if (doubt != Doubt::always) note_used(package_, root->path);
    }

    open_named_libraries();
  }

 private:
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
    return package_.parent && matches_any(package_.parent->data->extensions.symbols, symbol);
  }

  /// Whether the file wants something of its parent, or of the parent's CUDA, that is not there.
  bool misfits_parent(const Binary& root, const Loaded& loaded) const {
    const bool other_toolkit = is_for_other_toolkit(root, *package_.parent);
    return std::any_of(loaded.lookups.begin(), loaded.lookups.end(), [&](const Lookup& lookup) {
      const Soname soname(lookup.name);
      if (lookup.state != LibraryState::missing)
        return std::any_of(lookup.lacking.begin(), lookup.lacking.end(), [&](const auto& s) { return is_parents(s); });
      return has(package_.parent->data->extensions.libraries, soname.stem()) ||
             (other_toolkit && !installation_.knowledge.family_of(soname).empty());
    });
  }

  Doubt doubt_of(const Binary& root, const Loaded& loaded, bool any_loads) const {
    const bool extension = !root.framework.empty();
    if (root.damaged || (extension && misfits_parent(root, loaded))) return Doubt::none;
    if (!contents_.loads_libraries && (extension || root.is_module)) return Doubt::none;
    const auto works_without = [](const Binary& other) { return other.is_module && !other.uses_gpu; };
    const bool may_be_optional = any_loads || package_.origin.transitive ||
                                 std::any_of(contents_.binaries.begin(), contents_.binaries.end(), works_without);
    return may_be_optional ? Doubt::always : Doubt::if_installed;
  }

  /// A binary may name several versions of a library, and be content with any.
  void open_named_libraries() {
    if (requires_library_finder(package_, installation_.knowledge)) return;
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

  Observed& package_;
  const Contents& contents_;
  const Installation& installation_;
  Loading& loading_;
  std::map<std::string, Loaded> failed_providers_;
};

}  // namespace

void note_used_binaries(Observed& package, const Loaded& loaded, const Filesystem& files) {
  for (const Lookup& lookup : loaded.lookups) {
    if (lookup.path.starts_with(package.contents->site)) note_used(package, files.normalized(lookup.path));
  }
}

void replay_roots(Observed& package, const Installation& installation, Loading& loading) {
  RootReplay(package, installation, loading).try_roots();
}

}  // namespace gpuprep
