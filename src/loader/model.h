#pragma once

#include <map>
#include <memory>

#include "loader/object_cache.h"
#include "model/component.h"
#include "model/plan.h"

namespace gpuprep {

/// One name that the loader was asked for, and what came of it.
struct Lookup {
  std::string name;
  std::string needed_by;  ///< A path; empty for the program itself.
  LibraryState state = LibraryState::missing;
  std::string path{};  ///< The file that won. For a planned link, its target.
  FoundBy found_by{};
  std::string problem{};
  Strings lacking{};  ///< If it is `incompatible`: the first few symbols or versions that are not there.
  /// Whether the object was already loaded in the running process.
  bool resident() const { return found_by.kind == FoundBy::Kind::resident; }
};

/// The outcome of a start or a `dlopen`. Unlike glibc it goes on past a failure, so that every fault is listed.
struct Loaded {
  std::vector<Lookup> lookups;  ///< The first is of the name itself.
  bool ok() const;
};

constexpr const char* tunables_variable = "GLIBC_TUNABLES";
/// The tunable that makes the stack executable from the start.
constexpr const char* forced_stack_tunable = "glibc.rtld.execstack=2";

/// How a process begins.
struct ProcessStart {
  std::string executable{};  ///< May be empty, to examine libraries alone.
  std::string library_path{};
  std::string preload{};
  Strings resident{};  ///< Objects that are loaded already, by path.
  /// Links that do not exist yet, and are searched as if they did.
  std::string planned_directory{};
  std::vector<Symlink> planned_links{};
  std::string tunables{};         ///< The value of `tunables_variable`.
  bool executable_stack = false;  ///< The running process already has an executable stack.
  /// Imports are checked only in objects that need a watched library, and only those that bear a version of one or a
  /// watched name. Checking the rest would mean reading tens of megabytes of C++ names.
  std::function<bool(std::string_view soname)> watches_library = [](std::string_view) { return true; };
  std::function<bool(std::string_view name)> watches_symbol = [](std::string_view) { return true; };
};

/// A library that comes with the machine rather than with the program.
struct HostLibrary {
  std::string soname;
  std::string symbol_prefix;  ///< Its symbols have this prefix and then a capital, as `cuInit` has.
  bool assumed =
      false;  ///< The program will run on another machine, so assume that the library is there with every symbol.
};

/// Which files glibc would load into a process, and by which rule. Nothing is loaded or run. A copy of the model
/// goes on independently, as a forked process would.
class LoaderModel {
 public:
  static constexpr size_t object_limit = 8192;

  LoaderModel(ObjectCache& cache, ProcessStart start);

  /// The executable, `LD_PRELOAD`, and their dependencies.
  const Loaded& startup() const { return startup_; }
  /// `dlopen(name, RTLD_NOW)` from the loaded object whose name starts with `caller`, or else from the executable.
  /// A failure leaves nothing loaded.
  Loaded open(const std::string& name, std::string_view caller = {}, bool global = false);
  /// From now on every import is checked, of each new object that is not itself a watched library.
  void check_every_import(std::vector<HostLibrary> host_libraries) {
    checks_every_import_ = true;
    host_libraries_ = std::move(host_libraries);
  }
  /// The path of the first loaded object whose name starts with `start`.
  std::optional<std::string> loaded_path(std::string_view start) const;
  /// Every file of this name on the search paths of the process and of what it has loaded, whichever would win.
  Strings reachable(const std::string& name) const;
  bool is_program(const ObjectFile& file) const { return program_ && objects_[*program_].file == &file; }
  const Strings& default_directories() const { return default_directories_; }
  Strings program_rpath() const {
    return program_ && objects_[*program_].file->elf->rpath ? *objects_[*program_].directories : Strings();
  }

 private:
  struct Object {
    const ObjectFile* file;
    std::string path;
    FoundBy found_by;
    Strings names;
    std::optional<size_t> loader;  ///< The object whose DT_NEEDED brought it in. There is none after a `dlopen`.
    std::shared_ptr<const Strings> directories;  ///< Its DT_RPATH or DT_RUNPATH, expanded.
    std::map<std::string, size_t> needs{};
    bool resident() const { return found_by.kind == FoundBy::Kind::resident; }
  };
  struct Hit {
    std::string path;
    FoundBy found_by;
  };

  // search.cpp
  std::string with_tokens(std::string_view text, const std::string& origin) const;
  Strings expand(std::string_view list, std::string_view separators, const std::string& origin) const;
  std::string followed(const std::string& path) const;
  bool stops_search(const std::string& path, Lookup& lookup) const;
  std::optional<Hit> search_in(const Strings& directories, const FoundBy& rule, Lookup& lookup) const;
  std::optional<Hit> search(std::optional<size_t> from, Lookup& lookup) const;
  void choose_default_directories(const std::string& interpreter);

  // model.cpp
  std::optional<size_t> named(std::string_view start, bool whole) const;
  size_t add(const Hit& hit, std::optional<size_t> loader);
  std::optional<size_t> map(const std::string& name, std::optional<size_t> from, bool needed, Loaded& loaded);
  std::vector<size_t> map_dependencies(std::vector<size_t> scope, size_t first_new, Loaded& loaded);
  /// Linux distributions backport the loader's changes, so detect a behaviour by the loader's messages, not its
  /// version.
  bool loader_says(std::string_view text) const { return cache_->file(interpreter_).has_text(text); }
  void judge_file(const ObjectFile& file, Lookup& lookup) const;
  bool refuses_executable_stack() const;
  /// Finds the watched library that an object needs and whose prefix this symbol has.
  const HostLibrary* host_provider(const ElfFile& elf, std::string_view symbol) const;
  /// Adds to `read` the other files whose symbols it has looked at.
  void check_imports(const Object& object, const std::vector<size_t>& scope, Loaded& loaded,
                     std::vector<const ObjectFile*>& read) const;

  ObjectCache* cache_;
  ProcessStart start_;
  Strings library_directories_;
  Strings default_directories_;
  std::string interpreter_;
  std::string ld_cache_path_ = system_ld_cache;
  bool started_ = false;
  bool executable_stack_ = false;
  bool checks_every_import_ = false;
  std::vector<HostLibrary> host_libraries_;
  std::optional<size_t> program_;
  std::vector<Object> objects_;
  std::vector<size_t> global_scope_;
  Loaded startup_;
};

}  // namespace gpuprep
