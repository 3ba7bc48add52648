#include "loader/model.h"

namespace gpuprep {
namespace {

/// Of an object's dependencies, the one that an unversioned symbol is named after: libnccl.so.2 for ncclCommSplit.
std::string likely_provider(const Strings& needed, std::string_view symbol) {
  std::string best;
  size_t best_length = 0;
  for (const std::string& name : needed) {
    std::string stem = lower(name.substr(0, name.find_first_of("._")));
    stem = replace_all(stem.starts_with("lib") ? stem.substr(3) : stem, "cudart", "cuda");
    if (stem.size() > best_length && contains(lower(symbol), stem)) {
      best = name;
      best_length = stem.size();
    }
  }
  return best;
}

}  // namespace

bool Loaded::ok() const {
  return std::all_of(lookups.begin(), lookups.end(), [](const Lookup& l) { return l.state == LibraryState::found; });
}

LoaderModel::LoaderModel(ObjectCache& cache, ProcessStart start) : cache_(&cache), start_(std::move(start)) {
  const std::string executable = cache.files().real_path(start_.executable);
  const ObjectFile& program = cache.file(executable);
  interpreter_ = program.fits() ? program.elf->interpreter : "";
  if (interpreter_.empty()) interpreter_ = cache.platform().loader;
  choose_default_directories(interpreter_);
  library_directories_ = expand(start_.library_path, ":;", paths::parent(executable));

  std::vector<size_t> scope;
  if (program.fits()) scope.push_back(*(program_ = add({executable, {FoundBy::Kind::program}}, std::nullopt)));
  if (cache.file(interpreter_).fits()) add({interpreter_, {FoundBy::Kind::loader}}, std::nullopt);
  for (const std::string& path : start_.resident) {
    if (!cache.file(path).fits()) continue;
    scope.push_back(add({path, {FoundBy::Kind::resident}}, std::nullopt));
  }
  std::string preloads = start_.preload;
  for (const std::string& line : words(cache_->files().read("/etc/ld.so.preload").value_or(""), "\n")) {
    preloads += " " + line.substr(0, line.find('#'));
  }
  for (const std::string& name : words(preloads, " :\n\t")) {
    // The loader passes over a preload that it cannot use, unless that kills it.
    Loaded attempt;
    const size_t fresh = objects_.size();
    const auto index = map(name, program_, true, attempt);
    if (index == fresh) attempt.lookups[0].found_by = objects_[fresh].found_by = {FoundBy::Kind::preload};
    if (index) add_once(scope, *index);
    if (index || attempt.lookups[0].state == LibraryState::fatal) startup_.lookups.push_back(attempt.lookups[0]);
  }
  global_scope_ = map_dependencies(scope, 0, startup_);
  started_ = true;
  const auto wants_it = [](const Object& object) { return object.file->elf->wants_executable_stack; };
  executable_stack_ = start_.executable_stack || std::any_of(objects_.begin(), objects_.end(), wants_it);
}

/// Says why the loader cannot use the file that it found, if it cannot.
void LoaderModel::judge_file(const ObjectFile& file, Lookup& lookup) const {
  const auto reject = [&](LibraryState state, const std::string& why) {
    lookup.state = state;
    lookup.problem = why;
  };
  if (file.status.kind == FileKind::fifo)
    return reject(LibraryState::fatal, "it is a FIFO, on which the loader waits for ever");
  if (!file.elf) return reject(LibraryState::corrupt, "it is not a regular file");
  if (file.elf->fit == ElfFit::truncated &&
      !loader_says("past end of file"))  // Red Hat's loader checks for truncation.
    return reject(LibraryState::fatal, file.elf->problem + ", which crashes the loader");
  if (file.elf->fit != ElfFit::fits) return reject(LibraryState::corrupt, file.elf->problem);
  if (file.elf->is_program && (!file.elf->is_relocatable() || loader_says("load position-independent executable")))
    return reject(LibraryState::corrupt, "it is a program, not a library");
  if (started_ && file.elf->refuses_dlopen) return reject(LibraryState::corrupt, "it was linked with -z nodlopen");
  lookup.state = LibraryState::found;
  lookup.problem.clear();
}

// Sources: _dl_map_object_from_fd in glibc's dl-load.c, and dl-execstack-tunable.c. The refusal came with the tunable
// in 2.41, and its value 2 with 2.42 and some builds of 2.41.
bool LoaderModel::refuses_executable_stack() const {
  Strings settings = words(start_.tunables, ":");
  std::erase_if(settings, [](const std::string& one) { return !one.starts_with("glibc.rtld.execstack="); });
  const bool forced = !settings.empty() && settings.back() == forced_stack_tunable &&
                      loader_says("executable stack as tunable requires");
  return !executable_stack_ && !forced && loader_says("glibc.rtld.execstack");
}

std::optional<size_t> LoaderModel::named(std::string_view start, bool whole) const {
  for (size_t i = 0; i < objects_.size(); ++i) {
    for (const std::string& name : objects_[i].names) {
      if (whole ? name == start : std::string_view(name).substr(name.rfind('/') + 1).starts_with(start)) return i;
    }
  }
  return std::nullopt;
}

std::optional<std::string> LoaderModel::loaded_path(std::string_view start) const {
  const auto index = named(start, false);
  return index ? std::optional(followed(objects_[*index].path)) : std::nullopt;
}

size_t LoaderModel::add(const Hit& hit, std::optional<size_t> loader) {
  const ObjectFile& file = cache_->file(followed(hit.path));
  // $ORIGIN is the directory of the name that was opened: a link's own, not its target's.
  const std::string path = cache_->files().absolute(hit.path);
  const auto& list = file.elf->runpath ? file.elf->runpath : file.elf->rpath;
  auto directories = std::make_shared<const Strings>(list ? expand(*list, ":", paths::parent(path)) : Strings());
  objects_.push_back({&file, path, hit.found_by, {hit.path}, loader, std::move(directories)});
  if (!file.elf->soname.empty()) objects_.back().names.push_back(file.elf->soname);
  return objects_.size() - 1;
}

std::optional<size_t> LoaderModel::map(const std::string& name, std::optional<size_t> from, bool needed,
                                       Loaded& loaded) {
  Lookup& lookup = loaded.lookups.emplace_back(Lookup{name, from ? followed(objects_[*from].path) : ""});
  auto index = named(name, true);
  if (!index) {
    const auto hit = objects_.size() < object_limit ? search(from, lookup) : std::nullopt;
    if (!hit) return std::nullopt;
    lookup.path = followed(hit->path);
    lookup.found_by = hit->found_by;
    const ObjectFile& file = cache_->file(lookup.path);
    judge_file(file, lookup);
    if (lookup.state != LibraryState::found) return std::nullopt;
    for (size_t i = 0; i < objects_.size() && !index; ++i) {
      if (objects_[i].file == &file) index = i;
    }
    if (!index) index = add(*hit, needed ? from : std::nullopt);
    add_once(objects_[*index].names, name);
  }
  const Object& object = objects_[*index];
  lookup = {name, lookup.needed_by, LibraryState::found, followed(object.path), object.found_by};
  return index;
}

std::vector<size_t> LoaderModel::map_dependencies(std::vector<size_t> scope, size_t first_new, Loaded& loaded) {
  // Breadth first, as the loader goes: the first object to need a name decides where it is looked for.
  for (size_t i = 0; i < scope.size(); ++i) {
    const size_t index = scope[i];
    for (const std::string& name : objects_[index].file->elf->needed) {
      const auto assumed = [&](const HostLibrary& library) { return library.assumed && library.soname == name; };
      if (index >= first_new && std::none_of(host_libraries_.begin(), host_libraries_.end(), assumed)) {
        if (objects_[index].resident() && !named(name, true)) continue;  // It was loaded under a name now forgotten.
        const std::string wanted = with_tokens(name, paths::parent(objects_[index].path));
        if (const auto found = map(wanted, index, true, loaded)) objects_[index].needs[name] = *found;
      }
      if (const auto need = objects_[index].needs.find(name); need != objects_[index].needs.end())
        add_once(scope, need->second);
    }
  }
  const bool complete = loaded.ok();
  std::vector<const ObjectFile*> read;
  for (size_t index = first_new; complete && index < objects_.size(); ++index) {
    if (!objects_[index].resident()) check_imports(objects_[index], scope, loaded, read);
  }
  for (const ObjectFile* file : read) file->release_pages();
  return scope;
}

const HostLibrary* LoaderModel::host_provider(const ElfFile& elf, std::string_view symbol) const {
  for (const HostLibrary& library : host_libraries_) {
    if (has(elf.needed, library.soname) && matches(library.symbol_prefix + "[A-Z]*", std::string(symbol)))
      return &library;
  }
  return nullptr;
}

void LoaderModel::check_imports(const Object& object, const std::vector<size_t>& scope, Loaded& loaded,
                                std::vector<const ObjectFile*>& read) const {
  constexpr size_t most_lacking = 32;
  constexpr std::ptrdiff_t resident_names_bytes = 4 << 20U;
  const ElfFile& elf = *object.file->elf;
  std::map<std::string, size_t> blamed;  // For each library, this holds the index of its lookup.
  const auto blame = [&](const std::string& soname, std::string_view lacking, const std::string& problem) {
    if (blamed.emplace(soname, loaded.lookups.size()).second) {
      const auto need = object.needs.find(soname);
      const Object& culprit = need != object.needs.end() ? objects_[need->second] : object;
      loaded.lookups.push_back({soname.empty() ? paths::name(object.path) : soname, followed(object.path),
                                LibraryState::incompatible, followed(culprit.path), culprit.found_by, problem});
    }
    Strings& names = loaded.lookups[blamed[soname]].lacking;
    if (names.size() < most_lacking) names.emplace_back(lacking);
  };
  for (const VersionNeed& version : elf.version_needs) {
    const auto need = object.needs.find(version.file);
    if (version.weak || need == object.needs.end()) continue;
    const ElfFile& provider = *objects_[need->second].file->elf;
    if (provider.defines_version(version.name)) continue;
    const std::string newest = provider.newest_version(version.name.substr(0, version.name.find('_') + 1));
    blame(version.file, version.name,
          formatted("version `{}` not found{}", version.name, newest.empty() ? "" : "; its newest is " + newest));
  }
  const bool every = checks_every_import_ && !start_.watches_library(elf.soname);
  if (!every && std::none_of(elf.needed.begin(), elf.needed.end(), start_.watches_library)) return;

  // A framework's imports are scattered over tens of megabytes of names, which need not all stay in memory.
  const char* first_resident = nullptr;
  const auto visit = [&](std::string_view name, const VersionNeed* version) {
    if (first_resident == nullptr && !name.empty()) first_resident = name.data();
    if (!name.empty() && name.data() - first_resident > resident_names_bytes) {
      object.file->release_pages();
      first_resident = name.data();
    }
    const bool watched = version != nullptr || start_.watches_symbol(name);
    if (!watched && !every) return;
    const auto exports = [&](size_t index) {
      return objects_[index].file->elf->exports(name, version != nullptr ? version->name : std::string_view());
    };
    // Where it binds does not matter, so the likeliest place is tried first and few pages are touched.
    const std::string provider = version != nullptr ? version->file : watched ? likely_provider(elf.needed, name) : "";
    if (const auto need = object.needs.find(provider); need != object.needs.end() && exports(need->second)) return;
    if (std::any_of(scope.begin(), scope.end(), exports) ||
        std::any_of(global_scope_.begin(), global_scope_.end(), exports))
      return;
    const HostLibrary* host = host_provider(elf, name);
    if (host == nullptr || !host->assumed)
      blame(host != nullptr ? host->soname : provider, name, formatted("undefined symbol: {}", name));
  };
  elf.for_each_import([&](const VersionNeed& version) { return every || start_.watches_library(version.file); }, visit);
  object.file->release_pages();
  for (const auto& [name, index] : object.needs) {
    if (every || start_.watches_library(name)) add_once(read, objects_[index].file);
  }
}

Loaded LoaderModel::open(const std::string& name, std::string_view caller, bool global) {
  Loaded loaded;
  const size_t first_new = objects_.size();
  const auto from = caller.empty() ? std::nullopt : named(caller, false);
  const auto index = map(name, from ? from : program_, false, loaded);
  if (!index) return loaded;
  const std::vector<size_t> scope = map_dependencies({*index}, first_new, loaded);
  for (size_t i = first_new; i < objects_.size(); ++i) {
    const Object& object = objects_[i];
    if (!object.file->elf->wants_executable_stack || !refuses_executable_stack()) continue;
    const std::string path = followed(object.path);
    Lookup& lookup = *std::find_if(loaded.lookups.begin(), loaded.lookups.end(),
                                   [&](const Lookup& one) { return one.path == path; });
    lookup.state = LibraryState::refused;
    lookup.problem = "it asks for an executable stack";
  }
  if (!loaded.ok()) {
    objects_.erase(objects_.begin() + static_cast<std::ptrdiff_t>(first_new), objects_.end());
  } else if (global) {
    for (const size_t member : scope) add_once(global_scope_, member);
  }
  return loaded;
}

}  // namespace gpuprep
