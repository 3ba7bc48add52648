// Prints what src/loader says, for the tests to hold against glibc, ldconfig, readelf and nvcc.
//   start PROGRAM LIBRARY_PATH PRELOAD PLANNED_FOLDER NAME=TARGET,... [CALLER NAME local|global]...
//     With ROOT in the environment, it is of the system in that directory. It heeds TUNABLES as GLIBC_TUNABLES.
//   live RESIDENT NAME
//   cache FILE SONAME [SUBFOLDER]...
//   elf FILE [SYMBOL]...
//   fatbin FILE
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "fs/real.h"
#include "fs/rooted.h"
#include "loader/ld_cache.h"
#include "loader/live.h"
#include "loader/platform.h"
#include "vendors/nvidia/fatbin.h"

namespace gpuprep {
namespace {

void row(const Strings& fields) { std::puts(join(fields, "\t").c_str()); }

void print(const Loaded& loaded) {
  constexpr std::array states = {"found", "missing", "corrupt", "fatal", "incompatible", "unreadable", "refused"};
  row({"step"});
  for (const Lookup& lookup : loaded.lookups) {
    row({"lookup", lookup.name, states.at(static_cast<size_t>(lookup.state)), lookup.path, lookup.found_by.describe(),
         lookup.needed_by, lookup.problem});
  }
}

void ask_start(const Strings& arguments) {
  ProcessStart start{arguments.at(1), arguments.at(2), arguments.at(3), {}, arguments.at(4)};
  for (const std::string& link : words(arguments.at(5), ",")) {
    start.planned_links.push_back({split(link, "=").at(0), split(link, "=").at(1), ""});
  }
  const Environment variables = Environment::current();
  start.tunables = variables.text("TUNABLES");
  const auto root = variables.get("ROOT");
  const RootedFilesystem rooted(real_filesystem(), root.value_or("/"), real_filesystem().real_path("."));
  ObjectCache cache(root ? static_cast<const Filesystem&>(rooted) : real_filesystem(),
                    root ? platform_of(rooted, this_platform()).value() : this_platform());
  LoaderModel model(cache, start);
  print(model.startup());
  for (size_t i = 6; i + 2 < arguments.size(); i += 3) {
    print(model.open(arguments[i + 1], arguments[i], arguments[i + 2] == "global"));
  }
}

void ask_live(const Strings& arguments) {
  if (dlopen(arguments.at(1).c_str(), RTLD_NOW) == nullptr) std::abort();
  setenv("LD_LIBRARY_PATH", "/changed/since/the/start", 1);
  ObjectCache cache(real_filesystem(), this_platform());
  const Lookup lookup = LoaderModel(cache, live_process(cache)).open(arguments.at(2)).lookups.front();
  row({"model", lookup.path, lookup.resident() ? "resident" : lookup.found_by.describe()});
  const link_map* object = nullptr;
  if (void* handle = dlopen(arguments.at(2).c_str(), RTLD_NOW)) dlinfo(handle, RTLD_DI_LINKMAP, &object);
  row({"glibc", object != nullptr ? object->l_name : ""});
}

void ask_elf(const ElfFile& elf, const Strings& symbols) {
  row({"interpreter", elf.interpreter});
  row({"soname", elf.soname});
  for (const std::string& name : elf.needed) row({"needed", name});
  for (const VersionNeed& need : elf.version_needs) row({"version", need.file, need.name});
  elf.for_each_import([](const VersionNeed&) { return true; },
                      [](std::string_view name, const VersionNeed* need) {
                        row({"import", std::string(name) + (need != nullptr ? "@" + need->name : "")});
                      });
  for (const std::string& symbol : symbols) {
    const Strings parts = split(symbol + "@", "@");
    if (elf.exports(parts[0], parts[1])) row({"export", symbol, std::to_string(elf.variable(parts[0]).size())});
  }
}

void ask(const Strings& arguments) {
  const std::string& question = arguments.at(0);
  if (question == "start") return ask_start(arguments);
  if (question == "live") return ask_live(arguments);
  const auto file = real_filesystem().map(arguments.at(1), 0, UINT64_MAX);
  const std::string_view bytes = file.value().bytes;
  Platform platform = this_platform();
  const ElfFile elf(bytes, cpu_codes(platform).elf_machine);
  if (question == "elf") return ask_elf(elf, {arguments.begin() + 2, arguments.end()});
  if (question == "cache") {
    platform.hwcaps.assign(arguments.begin() + 3, arguments.end());
    for (const auto& path : cached_paths(bytes, arguments.at(2), platform)) row({path});
    return;
  }
  const CompiledCode code = read_fatbin(elf.section(".nv_fatbin"));
  row({"cuda", code.cuda ? code.cuda->str() : ""});
  for (const Architecture& architecture : code.architectures) row({"architecture", architecture.str()});
}

}  // namespace
}  // namespace gpuprep

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): a test's mistake may end it.
  gpuprep::ask({arguments + 1, arguments + count});
}
