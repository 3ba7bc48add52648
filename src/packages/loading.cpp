#include "packages/loading.h"

#include "knowledge/nvidia.h"
#include "vendors/nvidia/identify.h"

namespace gpuprep {
namespace {

ProcessStart watching_nvidia(ProcessStart start) {
  start.watches_library = [](std::string_view soname) { return nvidia_library(soname) != nullptr; };
  start.watches_symbol = [](std::string_view name) {
    if (name.starts_with("_Z")) return name.starts_with("_ZN5cudnn");
    const auto rows = nvidia_libraries();
    return std::any_of(rows.begin(), rows.end(),
                       [&](const NvidiaLibrary& row) { return name.starts_with(row.symbol_prefix); });
  };
  return start;
}

}  // namespace

Loading::Loading(FileStore& store, const ProcessStart& start) : store_(&store), model_(store, watching_nvidia(start)) {
  record(model_.startup(), Need::start);
}

void Loading::record(const Loaded& loaded, Need need) {
  bool first_failure = true;  // glibc stops at the first failure.
  for (const Lookup& lookup : loaded.lookups) {
    const std::string soname = paths::name(lookup.name);
    const bool found = lookup.state == LibraryState::found;
    if (found) paths_.emplace(soname, lookup.path);
    if (found && nvidia_library(soname) == nullptr && stem_of(soname) != "libcuda") continue;

    Library library;
    library.soname = soname;
    // A crash takes the program with it, however little the library mattered.
    const bool crashes = first_failure && lookup.state == LibraryState::fatal && need >= Need::gpu;
    library.need = crashes && reach_ == Reach::always ? Need::start : need;
    library.crashes_with_gpu = crashes && reach_ == Reach::with_gpu;
    first_failure = first_failure && found;
    library.state = lookup.state;
    if (!lookup.path.empty()) library.file = LibraryFile{lookup.path, "", {}, {}};
    library.rule = lookup.rule;
    library.needed_by = lookup.needed_by;
    library.problem =
        lookup.problem.empty() && !found && soname != lookup.name ? "there is no " + lookup.name : lookup.problem;
    library.resident = lookup.resident;

    const auto known =
        std::find_if(libraries_.begin(), libraries_.end(), [&](const Library& l) { return l.soname == soname; });
    if (known == libraries_.end()) {
      libraries_.push_back(std::move(library));
    } else if (found && known->state == LibraryState::found) {
      known->need = std::max(known->need, need);
    } else if (!found &&
               (known->state == LibraryState::found || library.need > known->need || library.crashes_with_gpu)) {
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
  if (!path || store_->file(*path).elf->exports(function)) return path.has_value();
  const std::string user = model_.loaded_path(caller).value_or("");
  const std::string rule = model_.open(soname).lookups.front().rule;
  record({{{soname, user, LibraryState::incompatible, *path, rule, "undefined symbol: " + function}}}, need);
  return false;
}

void Loading::open_cudnn_parts() {
  const auto front = model_.loaded_path("libcudnn.so");
  if (!front || !has_cudnn_parts(*store_, *front)) return;
  const std::string soname = store_->file(*front).elf->soname;
  const std::string suffix = soname.substr(std::min(soname.find(".so"), soname.size()));
  const Strings parts =
      suffix == ".so.8"
          ? Strings{"ops_infer", "ops_train", "cnn_infer", "cnn_train", "adv_infer", "adv_train"}
          : Strings{"graph", "ops", "cnn", "adv", "engines_precompiled", "heuristic", "engines_runtime_compiled"};
  for (const std::string& part : parts) {
    // In cuDNN 9 the graph library opens the engines. Each caller tries its own full version, and then its minor one.
    const bool engine = part.starts_with("engines") || part == "heuristic";
    const char* caller = engine && has_loaded("libcudnn_graph") ? "libcudnn_graph" : "libcudnn.so";
    if (const auto version = cudnn_version(*store_, *model_.loaded_path(caller)); version >= Version{9}) {
      for (const Version& longer : {*version, version->release()}) {
        if (model_.open(formatted("libcudnn_{}.so.{}", part, longer.str()), caller).ok()) break;
      }
    }
    // Convolutions, which nearly every model has, need neither the recurrent layers nor the runtime compiler.
    const bool rare = part.starts_with("adv") || part == "engines_runtime_compiled";
    open("libcudnn_" + part + suffix, caller, rare ? Need::optional : Need::feature);
  }
}

std::string file_like(FileStore& store, const std::string& directory, const std::string& start, std::string_view end) {
  for (const std::string& name : store.names_in(directory)) {
    if (name.starts_with(start) && name.ends_with(end)) return directory + "/" + name;
  }
  return directory + "/" + start + std::string(end.substr(start.ends_with('.') ? 1 : 0));
}

}  // namespace gpuprep
