#include "api/calling_process.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <memory>

#include "fs/real.h"

namespace gpuprep {
namespace {

/// Returns this library's path. It uses the loader's record of the directory, which is absolute, and so stays right
/// after a `chdir`.
Result<std::string> own_path() {
  Dl_info self{};
  std::array<char, PATH_MAX + 1> origin{};
  if (dladdr(reinterpret_cast<void*>(&own_path), &self) != 0) {
    const std::unique_ptr<void, int (*)(void*)> handle(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), dlclose);
    if (handle && dlinfo(handle.get(), RTLD_DI_ORIGIN, origin.data()) == 0) {
      return formatted("{}/{}", origin.data(), paths::name(self.dli_fname));
    }
  }
  return fail("cannot tell where libgpuprep was loaded from");
}

/// Returns the directories that may hold the executable, given that the library is in `directory`.
Strings helper_directories(const std::string& directory) {
  Strings directories{directory};
  // A wheel installs the library in PREFIX/lib/python3.N/site-packages/gpuprep.
  if (paths::name(paths::parent(directory)).ends_with("-packages"))
    directories.push_back(directory + "/../../../../bin");
  // The first fits an installed prefix. The second fits the build tree, and a wheel after `pip install --target`.
  append(directories, {directory + "/" GPUPREP_LIB_TO_BIN, directory + "/../bin"});
  return directories;
}

/// Returns the setups that are in effect, the oldest first. The list is global because the environment is, and like the
/// environment it is not thread-safe.
std::vector<std::shared_ptr<AppliedChanges>>& applied_changes_stack() {
  static std::vector<std::shared_ptr<AppliedChanges>> stack;
  return stack;
}

Result<void> set_own_variable(const std::string& name, const std::optional<std::string>& value) {
  if ((value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str())) != 0) return fail_system("set", name);
  return {};
}

}  // namespace

Result<std::string> find_helper() {
  auto library = own_path();
  if (!library) return library;
  Strings tried;
  for (const std::string& path : {*library, real_filesystem().real_path(*library)}) {
    for (const std::string& directory : helper_directories(paths::parent(path))) {
      const std::string helper = real_filesystem().normalized(directory + "/gpuprep");
      if (real_filesystem().is_file(helper) && real_filesystem().is_executable(helper)) return helper;
      add_once(tried, helper);
    }
  }
  return fail("cannot find the gpuprep executable, which {} needs to ask the driver: tried {}", *library,
              listing(tried));
}

Result<void> load_libraries(const Strings& paths) {
  for (const std::string& path : paths) {
    if (dlopen(path.c_str(), RTLD_NOW) == nullptr) return fail("cannot load {}: {}", path, dlerror());
  }
  return {};
}

Result<void> apply_changes(const VariableChanges& changes, std::shared_ptr<AppliedChanges>& applied) {
  if (!applied || applied->released) {
    applied = applied_changes_stack().emplace_back(
        std::make_shared<AppliedChanges>(AppliedChanges{changes, Environment::current()}));
  }
  for (const VariableChange& change : changes) {
    if (auto done = set_own_variable(change.name, change.value); !done) return done;
  }
  return {};
}

void revert_changes(AppliedChanges& applied) {
  applied.released = true;
  for (auto& stack = applied_changes_stack(); !stack.empty() && stack.back()->released; stack.pop_back()) {
    const Environment now = Environment::current();
    for (const VariableChange& change : stack.back()->changes) {
      if (now.get(change.name) == change.value)
        static_cast<void>(set_own_variable(change.name, stack.back()->before.get(change.name)));
    }
  }
}

}  // namespace gpuprep
