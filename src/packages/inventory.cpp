#include "packages/inventory.h"

#include "knowledge/words.h"

#include <set>

#include "packages/binary.h"
#include "python/distributions.h"
#include "python/file_list.h"

namespace gpuprep {
namespace {

struct Listing {
  const Distribution* distribution;
  std::string base;  ///< What its paths start from.
  Result<FileList> files;
};

/// Gives each binary what it links through the others, and marks the roots.
void follow_links(std::vector<BinaryFacts>& binaries) {
  std::multimap<std::string, size_t> by_name;
  for (size_t i = 0; i < binaries.size(); ++i) {
    by_name.emplace(paths::name(binaries[i].binary.path), i);
    binaries[i].binary.is_root = true;
  }
  std::vector<bool> begun(binaries.size());
  const std::function<void(size_t, int)> visit = [&](size_t index, int depth) {
    if (begun[index] || depth > 64) return;
    begun[index] = true;
    Binary& binary = binaries[index].binary;
    for (const std::string& name : binaries[index].needed) {
      for (auto [entry, end] = by_name.equal_range(name); entry != end && entry->second != index; ++entry) {
        visit(entry->second, depth + 1);
        Binary& linked = binaries[entry->second].binary;
        linked.is_root = linked.is_module;
        binary.uses_gpu |= linked.uses_gpu;
        binary.uses_rocm |= linked.uses_rocm;
        if (binary.framework.empty()) binary.framework = linked.framework;
        if (!binary.cuda) binary.cuda = linked.cuda;
      }
    }
  };
  for (size_t i = 0; i < binaries.size(); ++i) visit(i, 0);
}

class InventoryReader {
 public:
  InventoryReader(const Installation& installation, Strings& inputs)
      : installation_(installation),
        python_(*installation.python),
        knowledge_(installation.knowledge),
        files_(installation.files()),
        inputs_(inputs) {}

  Inventory read() {
    list_distributions();
    Inventory inventory;
    Strings engines;
    Strings extensions;
    for (const Listing& listing : listings_) {
      auto contents = read_contents(listing);
      if (!contents) continue;
      const std::string& name = listing.distribution->name;
      const auto extends = [](const Binary& binary) { return !binary.framework.empty(); };
      const bool is_extension = !knowledge_.package(name).package.parent.empty() ||
                                std::any_of(contents->binaries.begin(), contents->binaries.end(), extends);
      (is_extension ? extensions : engines).push_back(name);
      if (required_.contains(name)) inventory.required.push_back(name);
      if (is_optional_part(name)) inventory.optional.push_back(name);
      inventory.packages.push_back(std::move(*contents));
    }
    for (const auto& [name, users] : required_) {
      if (framework_of(name) != nullptr && is_side_framework(name, engines, extensions))
        inventory.required.push_back(name);
      if (framework_of(name) != nullptr && is_brought_along(name)) inventory.brought_along.push_back(name);
    }
    return inventory;
  }

 private:
  bool is_optional_part(const std::string& name) const {
    const auto works_without_it = [&](const std::string& user) {
      return framework_of(user) != nullptr && matches_any(framework_of(user)->extensions.optional, name);
    };
    const auto needs_it = [&](const Listing& other) {
      return has(knowledge_.package(other.distribution->name).package.needs, name);
    };
    const auto users = required_.find(name);
    return users != required_.end() && std::all_of(users->second.begin(), users->second.end(), works_without_it) &&
           std::none_of(listings_.begin(), listings_.end(), needs_it);
  }

  /// For a wheel that another distribution requires.
  bool is_brought_along(const std::string& name) {
    const Distribution* wheel = python_.package(name);
    if (wheel == nullptr) return false;
    inputs_.push_back(wheel->record + "/REQUESTED");
    return !is_requested(files_, *wheel);
  }
  /// Whether a distribution other than its own extensions has brought it along, and there is another framework, or
  /// that same distribution has something else for the GPU. An unrelated GPU package, which may itself be idle, is no
  /// sign that this framework is not the one that the user means.
  bool is_side_framework(const std::string& name, const Strings& engines, const Strings& extensions) const {
    const bool beside_framework = std::any_of(python_.packages.begin(), python_.packages.end(), [&](const auto& other) {
      return framework_of(other.name) != nullptr && framework_of(other.name) != framework_of(name);
    });
    const Strings& users = required_.at(name);
    return std::any_of(users.begin(), users.end(), [&](const std::string& user) {
      const auto serves_it = [&](const std::string& engine) {
        return engine == user || (required_.contains(engine) && has(required_.at(engine), user));
      };
      return !has(extensions, user) && (beside_framework || std::any_of(engines.begin(), engines.end(), serves_it));
    });
  }

  /// conda's first, since the `dist-info` directories among their files are no distributions of their own.
  void list_distributions() {
    std::set<std::string> seen;
    for (const bool conda : {true, false}) {
      for (const Distribution& distribution : python_.packages) {
        if (distribution.conda != conda || seen.contains(distribution.record)) continue;
        const bool of_framework = framework_of(distribution.name) != nullptr;
        Listing listing{&distribution, conda ? python_.prefix : paths::parent(distribution.record), FileList()};
        if (conda || !of_framework) list_files(listing);
        Strings needs = listing.files ? listing.files->depends : Strings();
        if (!conda) {
          for (const auto& pin : read_pins(files_, distribution, Requirements::without_extras))
            needs.push_back(pin.first);
        }
        for (const std::string& need : needs) {
          // A framework's own parts require each other.
          const std::string name = package_name(need);
          if (!of_framework || framework_of(name) != framework_of(distribution.name))
            required_[name].push_back(distribution.name);
        }
        if (conda && listing.files && !listing.files->dist_info.empty()) {
          const std::string dist_info = listing.base + "/" + listing.files->dist_info;
          if (!files_.exists(dist_info)) continue;  // pip has installed over it.
          seen.insert(dist_info);
        }
        if (of_framework || !seen.insert(distribution.name).second) continue;
        for (const ListedFile& file : listing.files ? listing.files->libraries : std::vector<ListedFile>()) {
          if (!knowledge_.is_bundled_gpu_library(Soname(file.path)))
            libraries_.emplace(paths::name(file.path), listing.base + "/" + file.path);
        }
        listings_.push_back(std::move(listing));
      }
    }
  }

  const PackageData* framework_of(const std::string& name) const {
    for (const PackageData& data : knowledge_.frameworks) {
      if (has(data.distributions, name) || matches_any(data.parts, name)) return &data;
    }
    return nullptr;
  }

  void list_files(Listing& listing) {
    const Distribution& distribution = *listing.distribution;
    inputs_.push_back(list_path(distribution));
    // A system's package manager leaves no RECORD.
    if (auto read = read_file_list(files_, distribution); read || !is_absent(read.error()))
      listing.files = std::move(read);
    if (!listing.files || distribution.conda) return;
    FileList& list = *listing.files;
    const auto origin = list.has_origin ? read_direct_url(files_, distribution) : std::nullopt;
    if (origin && origin->editable_project) {
      add_project_files(*origin->editable_project, listing);
    } else if (list.libraries.empty() && list.scripts.empty()) {
      const std::string& module = knowledge_.package(distribution.name).module;
      add_package_files(files_, listing.base, module.empty() ? replace_all(distribution.name, "-", "_") : module, list,
                        inputs_);
    }
  }

  /// An editable install's files stay in the project, in one of the usual layouts.
  void add_project_files(const std::string& project, Listing& listing) {
    for (const char* inside : {"/src", "/python", ""}) {
      const std::string site = project + inside;
      FileList list;
      inputs_.push_back(site + "/");
      for (const std::string& name : files_.entries(site)) {
        if (name.ends_with(".so")) list.add(name);
        if (!contains(name, ".")) add_package_files(files_, site, name, list, inputs_);
      }
      if (list.libraries.empty()) continue;
      listing.base = site;
      listing.files = std::move(list);
      return;
    }
  }

  /// Whether it only supplies libraries to others: a vendor's wheel, or what another conda package needs.
  bool is_supplier(const Listing& listing) const {
    const std::vector<ListedFile>& libraries = listing.files->libraries;
    const auto any = [&](auto test) { return std::any_of(libraries.begin(), libraries.end(), test); };
    if (any([](const ListedFile& file) { return contains(file.path, ".cpython-") || contains(file.path, ".abi3."); }))
      return false;
    const bool native = listing.distribution->conda && listing.files->dist_info.empty();
    return (native && required_.contains(listing.distribution->name)) || any([&](const ListedFile& file) {
             const std::string directory = paths::parent(file.path);
             return knowledge_.is_gpu_library(Soname(file.path)) &&
                    (native || knowledge_.is_wheel_directory(directory));
           });
  }

  bool is_for_other_python(const std::string& path) const {
    const auto tag = text_after(path, ".cpython-", "-.");
    return tag && !tag_.empty() && *tag != tag_;
  }

  bool may_load_libraries(const Listing& listing) const {
    Strings marks{"CDLL", "LoadLibrary", "load_library", "pathfinder", "ImportError", "importlib"};
    for (const std::string& module : knowledge_.all(&PackageData::module)) marks.push_back("import " + module);
    const FileList& list = *listing.files;
    return list.script_count > list.scripts.size() ||
           std::any_of(list.scripts.begin(), list.scripts.end(), [&](const std::string& script) {
             const std::string text = files_.read_start(listing.base + "/" + script, size_t{256} << 10U).value_or("");
             return std::any_of(marks.begin(), marks.end(), [&](const auto& mark) { return contains(text, mark); });
           });
  }

  /// Reads the binaries. One that cannot be read is the `problem`, unless the others show a GPU package.
  std::vector<BinaryFacts> read_binaries(const Listing& listing, Contents& contents, std::string& damage) {
    std::vector<BinaryFacts> binaries;
    for (const ListedFile& file : listing.files->libraries) {
      const std::string path = files_.normalized(listing.base + "/" + file.path);
      if (is_for_other_python(path) || contains(path, "/stubs/")) continue;
      inputs_.push_back(path);
      BinaryFacts facts = read_binary(path, knowledge_, installation_.cache);
      if (!facts.problem.empty()) contents.problem = say::inventory::unread(path, facts.problem).str();
      // Media libraries that a wheel has bundled name the driver for its video decoder.
      facts.binary.uses_gpu |= facts.names_driver && !contains(file.path, ".libs/");
      if (const auto status = files_.status(path); facts.binary.damaged && status) {
        // Wheels also ship linker scripts, test data and other systems' libraries under such names.
        const ObjectFile& stored = installation_.cache.file(path);
        const bool as_installed = listing.distribution->conda || file.size_bytes == status->size_bytes;
        const bool is_ours = path.ends_with(installation_.cache.platform().cpu + "-linux-gnu.so");
        if (as_installed && !is_ours && stored.elf && stored.elf->fit != ElfFit::truncated) continue;
        damage = (stored.elf ? say::inventory::damaged(path, stored.elf->problem) : say::inventory::closed(path)).str();
      }
      binaries.push_back(std::move(facts));
    }
    follow_links(binaries);
    return binaries;
  }

  /// None unless it is a GPU package, or may be one.
  std::optional<Contents> read_contents(const Listing& listing) {
    if (listing.distribution->name == "gpuprep") return std::nullopt;  // Its library names every GPU library.
    Contents contents{listing.distribution->record, listing.base};
    if (!listing.files) {
      contents.problem = listing.files.error().message;
      return contents;
    }
    const bool described = &knowledge_.package(listing.distribution->name) != &knowledge_.undescribed;
    const bool only_depends =
        listing.distribution->conda && listing.files->libraries.empty() && listing.files->scripts.empty();
    if (only_depends || (!described && is_supplier(listing))) return std::nullopt;
    const bool native = listing.distribution->conda && listing.files->dist_info.empty();
    if (listing.distribution->conda && !native)
      contents.site = paths::parent(listing.base + "/" + listing.files->dist_info);
    std::string damage;
    std::vector<BinaryFacts> binaries = read_binaries(listing, contents, damage);
    const auto shows_gpu = [&](const BinaryFacts& one) {
      return native ? !one.binary.architectures.empty() || one.binary.hip_code : one.binary.uses_gpu;
    };
    if (!described && std::none_of(binaries.begin(), binaries.end(), shows_gpu)) {
      if (contents.problem.empty() && !native) contents.problem = damage;
      return contents.problem.empty() ? std::nullopt : std::optional(contents);
    }
    contents.loads_libraries = native || may_load_libraries(listing);
    std::set<std::string> providers;
    for (BinaryFacts& facts : binaries) {
      for (const std::string& name : facts.binary.uses_gpu&& contents.loads_libraries ? facts.needed : Strings()) {
        for (auto [entry, end] = libraries_.equal_range(name); entry != end; ++entry) providers.insert(entry->second);
      }
      contents.binaries.push_back(std::move(facts.binary));
    }
    contents.providers.assign(providers.begin(), providers.end());
    return contents;
  }

  const Installation& installation_;
  const Python& python_;
  const Knowledge& knowledge_;
  const CachedFilesystem& files_;
  Strings& inputs_;
  std::string tag_ = python_.tag();
  std::vector<Listing> listings_;
  std::map<std::string, Strings> required_;            ///< With those that require each.
  std::multimap<std::string, std::string> libraries_;  ///< Their paths, by name.
};

}  // namespace

Inventory read_inventory(const Installation& installation, Strings& inputs) {
  return InventoryReader(installation, inputs).read();
}

Strings inventory_conditions(const Installation& installation) {
  const Knowledge& knowledge = installation.knowledge;
  Strings parts = knowledge.nvidia.wheel_directories;
  for (const Distribution& distribution : installation.python->packages) parts.push_back(distribution.record);
  append(parts, knowledge.gpu_library_stems());
  for (const auto* group : {&knowledge.frameworks, &knowledge.packages}) {
    for (const PackageData& data : *group) {
      parts.push_back(data.module);
      for (const Strings* names : {&data.distributions, &data.parts, &data.extensions.libraries,
                                   &data.extensions.optional, &data.package.needs})
        append(parts, *names);
    }
  }
  return parts;
}

Contents contents_of_library(const std::string& path, const Installation& installation) {
  Contents contents{"", paths::parent(path)};
  contents.binaries.push_back(read_binary(path, installation.knowledge, installation.cache).binary);
  contents.binaries.back().is_root = true;
  contents.loads_libraries = false;
  return contents;
}

}  // namespace gpuprep
