#include "packages/loading.h"

#include "vendors/nvidia/identify.h"

namespace gpuprep {
namespace {

ProcessStart watching_vendors(ProcessStart start, const Knowledge& knowledge) {
  Strings prefixes{"_ZN5cudnn"};  // cuDNN's parts call each other by C++ names.
  for (const auto& [stem, row] : knowledge.nvidia.libraries) {
    if (!row.symbol_prefix.empty()) add_once(prefixes, row.symbol_prefix);
  }
  // The same few names are asked about for every library.
  const auto answers = std::make_shared<std::map<std::string, bool, std::less<>>>();
  start.watches_library = [&knowledge, answers](std::string_view soname) {
    auto known = answers->find(soname);
    if (known == answers->end()) known = answers->emplace(soname, knowledge.is_gpu_library(Soname(soname))).first;
    return known->second;
  };
  start.watches_symbol = [prefixes](std::string_view name) {
    return std::any_of(prefixes.begin(), prefixes.end(), [&](const std::string& prefix) {
      return name.starts_with(prefix[0]) && name.starts_with(prefix);
    });
  };
  return start;
}

}  // namespace

Loading::Loading(ObjectCache& cache, const Knowledge& knowledge, const ProcessStart& start)
    : cache_(&cache), knowledge_(&knowledge), model_(cache, watching_vendors(start, knowledge)) {
  record(model_.startup(), Need::start);
}

void Loading::begin_package(bool elsewhere) {
  forget();
  model_.check_every_import({{std::string(driver_soname), "cu", elsewhere}, {"libnvidia-ml.so.1", "nvml", elsewhere}});
}

void Loading::record(const Loaded& loaded, Need need, Doubt doubt) {
  bool first_failure = true;  // glibc stops at the first failure.
  for (const Lookup& lookup : loaded.lookups) {
    const Soname soname(lookup.name);
    const bool found = lookup.state == LibraryState::found;
    if (found) paths_.emplace(soname, lookup.path);
    if (found && !knowledge_->is_gpu_library(soname) && !is_driver(soname)) continue;

    Library library;
    library.soname = soname;
    // A crash takes the program with it, however little the library mattered.
    const bool crashes = first_failure && lookup.state == LibraryState::fatal && need >= Need::gpu;
    library.need = crashes && reach_ == Reach::always ? Need::start : need;
    library.crashes_with_gpu = crashes && reach_ == Reach::with_gpu;
    first_failure = first_failure && found;
    library.state = lookup.state;
    if (!lookup.path.empty()) library.file = LibraryFile{lookup.path};
    library.found_by = lookup.found_by;
    library.needed_by = lookup.needed_by;
    library.by_path = contains(lookup.name, "/");
    library.problem =
        lookup.problem.empty() && !found && library.by_path ? "there is no " + lookup.name : lookup.problem;
    library.resident = lookup.resident();
    library.lacking = lookup.lacking;
    library.doubt = doubt;

    const auto known =
        std::find_if(libraries_.begin(), libraries_.end(), [&](const Library& l) { return l.soname == soname; });
    if (known == libraries_.end()) {
      libraries_.push_back(std::move(library));
    } else if (found && known->state == LibraryState::found) {
      known->need = std::max(known->need, need);
    } else if (!found && doubt <= known->doubt &&
               (known->state == LibraryState::found || doubt < known->doubt || library.need > known->need ||
                library.crashes_with_gpu)) {
      *known = std::move(library);  // A failure stands, though another caller's search finds the library.
    }
  }
}

bool Loading::open(const std::string& name, std::string_view caller, Need need, bool global) {
  const Loaded loaded = model_.open(name, caller, global);
  record(loaded, need);
  return loaded.ok();
}

Loaded Loading::attempt(const std::string& name, std::string_view caller, bool global) {
  Loaded loaded = model_.open(name, caller, global);
  const auto failure = std::find_if(loaded.lookups.begin(), loaded.lookups.end(),
                                    [](const Lookup& l) { return l.state != LibraryState::found; });
  if (failure != loaded.lookups.end() && failure->state == LibraryState::fatal) record({{*failure}}, Need::start);
  return loaded;
}

bool Loading::call(const std::string& soname, std::string_view caller, const std::string& function, Need need) {
  const auto path = open(soname, caller, need) ? model_.loaded_path(soname) : std::nullopt;
  if (!path || cache_->file(*path).elf->exports(function)) return path.has_value();
  const std::string user = model_.loaded_path(caller).value_or("");
  const FoundBy rule = model_.open(soname).lookups.front().found_by;
  record({{{soname, user, LibraryState::incompatible, *path, rule, "undefined symbol: " + function}}}, need);
  return false;
}

void Loading::open_cudnn_parts(bool asked_early) {
  const auto front = model_.loaded_path("libcudnn.so");
  if (!front || !has_cudnn_parts(*cache_, *front)) return;
  const Soname soname(cache_->file(*front).elf->soname);
  for (const CudnnPart& part : knowledge_->nvidia.cudnn_parts) {
    if (!part.versions.contains(soname.version().value_or(Version{0}))) continue;
    const std::string caller = has_loaded(part.opened_by + ".so") ? part.opened_by + ".so" : "libcudnn.so";
    // From cuDNN 9 on, the caller tries its own full version, and then its minor one.
    if (const auto version = cudnn_version(*cache_, knowledge_->nvidia, *model_.loaded_path(caller));
        version >= Version{9}) {
      for (const Version& longer : {*version, version->release()}) {
        if (model_.open(Soname(part.stem, longer.str()).str(), caller).ok()) break;
      }
    }
    Loaded loaded = model_.open(Soname(part.stem, soname.suffix()).str(), caller);
    record(loaded, part.need);
    if (!asked_early || part.version_symbol.empty()) continue;
    std::erase_if(loaded.lookups, [](const Lookup& lookup) { return lookup.state == LibraryState::found; });
    for (Library& library : libraries_) {
      for (const Lookup& failed : loaded.lookups) library.crashes_with_gpu |= Soname(failed.name) == library.soname;
    }
  }
}

}  // namespace gpuprep
