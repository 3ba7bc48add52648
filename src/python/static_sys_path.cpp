#include "python/interpreter.h"

#include "fs/cached.h"

namespace gpuprep {
namespace {

/// Such as PREFIX/lib/python3.11. `name` is the interpreter's, which may have the version.
std::optional<std::string> standard_library(const CachedFilesystem& files, const std::string& prefix,
                                            const std::string& name) {
  const Strings found = files.glob(prefix == "/" ? "" : prefix, "lib*/python3*/os.py");
  const auto own = std::find_if(found.begin(), found.end(),
                                [&](const std::string& path) { return paths::name(paths::parent(path)) == name; });
  if (own == found.end() && found.empty()) return std::nullopt;
  return paths::parent(own != found.end() ? *own : found.back());
}

void add_site(const CachedFilesystem& files, const std::string& site, Strings& path) {
  if (!files.is_directory(site) || has(path, site)) return;
  path.push_back(site);
  for (const std::string& file : files.glob(site, "*.pth")) {
    for (const std::string& line : words(files.read(file).value_or(""), "\r\n")) {
      if (line.starts_with("import") || line.starts_with('#')) continue;
      const std::string entry = files.normalized((line.starts_with('/') ? "" : site + "/") + std::string(trim(line)));
      if (files.exists(entry)) add_once(path, entry);
    }
  }
}

}  // namespace

Result<Strings> static_sys_path(const Filesystem& inner, const PythonCall& call, const std::string& first_path,
                                const Strings& modules, const Environment& environment) {
  const CachedFilesystem files(inner);
  const std::string binary = files.real_path(call.executable);
  if (files.read_start(binary, 4).value_or("") != "\177ELF")
    return fail("{} is a script, and nothing of another system is run; name the interpreter that it starts",
                call.executable);
  const std::string above = paths::parent(paths::parent(call.executable));
  const auto settings = files.read(above + "/pyvenv.cfg");
  const auto setting = [&](std::string_view key) {
    return std::string(trim(text_after("\n" + settings.value_or(""), "\n" + std::string(key)).value_or(""), " =\r"));
  };
  const std::string home = setting("home").empty() ? paths::parent(binary) : files.real_path(setting("home"));
  const std::string base = environment.get("PYTHONHOME").value_or(paths::parent(home));
  const auto library = standard_library(files, base, paths::name(binary));
  if (!library) return fail("{} has no standard library under {}", call.executable, base);
  const std::string version = paths::name(*library);
  const std::string prefix = settings ? above : base;

  const bool isolated = has(call.options, "-I");
  Strings path = isolated || has(call.options, "-E") ? Strings() : words(environment.text("PYTHONPATH"), ":");
  if (!first_path.empty()) path.insert(path.begin(), first_path);
  append(path, {formatted("{}/{}.zip", paths::parent(*library), replace_all(version, ".", "")), *library,
                *library + "/lib-dynload"});
  Strings sites;
  const auto add_prefix = [&](const std::string& one) {
    for (const char* lib : {"lib", "lib64"}) sites.push_back(formatted("{}/{}/{}/site-packages", one, lib, version));
  };
  if (settings) add_prefix(prefix);
  if (!settings || lower(setting("include-system-site-packages")) == "true") {
    if (!isolated && !has(call.options, "-s") && environment.text("PYTHONNOUSERSITE").empty())
      add_prefix(environment.get("PYTHONUSERBASE").value_or(environment.text("HOME") + "/.local"));
    // Debian and Fedora patch site.py.
    if (base == "/usr")
      append(sites, {"/usr/local/lib/" + version + "/dist-packages", "/usr/lib/python3/dist-packages"});
    if (base == "/usr" && !files.exists("/etc/debian_version")) add_prefix("/usr/local");
    add_prefix(base);
  }
  for (size_t i = 0; i < sites.size() && !has(call.options, "-S"); ++i) {
    if (i == 0 || files.real_path(sites[i]) != files.real_path(sites[i - 1])) add_site(files, sites[i], path);
  }

  Strings fields{"executable", call.executable, "prefix", prefix, "base_prefix", base, "binary", binary};
  for (const std::string& entry : path) append(fields, {"path", entry});
  for (const std::string& module : modules) {
    const auto holds_it = [&](const std::string& entry) { return files.exists(entry + "/" + module + "/__init__.py"); };
    if (const auto entry = std::find_if(path.begin(), path.end(), holds_it); entry != path.end())
      append(fields, {"module", formatted("{0}={1}/{0}", module, *entry)});
  }
  for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD"})
    append(fields, {"variable", name + ("=" + environment.text(name))});
  return fields;
}

}  // namespace gpuprep
