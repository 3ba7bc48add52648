#include "packages/run_time.h"

#include "packages/describe.h"

namespace gpuprep {
namespace {

/// Where `Python.h` should be, unless a compiler would find it.
std::string lacking_python_header(const Installation& installation) {
  const Python& python = *installation.python;
  const std::string tag = python.tag();
  if (tag.empty()) return "";
  Strings directories{formatted("{}/include/python{}.{}", paths::parent(paths::parent(python.zipped_library())), tag[0],
                                tag.substr(1))};
  for (const char* name : {"CPATH", "C_INCLUDE_PATH"})
    append(directories, words(installation.environment.text(name), ":"));
  const auto has_it = [&](const std::string& directory) {
    return installation.files().exists(directory + "/Python.h");
  };
  return std::any_of(directories.begin(), directories.end(), has_it) ? "" : directories.front();
}

/// The file that an entry of `programs` stands for, and by which rule.
Result<Tool> program_named(const std::string& entry, const Component& package, const Installation& installation) {
  std::string name = entry;
  FoundBy rule{FoundBy::Kind::full_path};
  if (entry.starts_with('$')) {
    const std::string variable = entry.substr(1, entry.find('/') - 1);
    const std::string value = installation.environment.text(variable);
    name = value.empty() ? "" : value + entry.substr(variable.size() + 1);
    rule = {FoundBy::Kind::named, variable};
  } else if (!contains(entry, "/")) {
    rule = {FoundBy::Kind::path_variable};
  } else if (!entry.starts_with('/')) {
    name = package.contents->site + "/" + entry;
    rule = {FoundBy::Kind::named, "the package itself"};
  }
  return installation.files().find_program(name, installation.environment).map([&](const std::string& path) {
    return Tool{path, rule, {}};
  });
}

/// Compilers differ in which line of a macro's call they give, so the whole statement counts.
bool has_assertion_at(std::string_view header, size_t line) {
  size_t start = 0;
  for (; line > 1 && start < header.size(); --line) start = std::min(header.find('\n', start), header.size() - 1) + 1;
  const size_t end = header.find('\n', start);
  const size_t statement = start == 0 ? 0 : header.rfind(';', start - 1) + 1;
  return start < header.size() && contains(header.substr(statement, end - statement), "ASSERT");
}

}  // namespace

std::vector<Compiler> find_compilers(const Component& package, const Installation& installation,
                                     VendorObserver& observer) {
  std::map<CompilerKind, CompilerSearch> searches;
  for (const CompilerSearch& row : rows_for(package, package.data->rows().compilers)) searches[row.kind] = row;
  std::vector<Compiler> compilers;
  for (const auto& [kind, search] : searches) {
    Compiler& compiler = compilers.emplace_back(Compiler{kind, search.need, {}, search.variable, search.programs});
    if (search.python_header) compiler.lacking_header = lacking_python_header(installation);
    if (!has(search.programs, "$" + search.variable) && !installation.environment.text(search.variable).empty())
      compiler.looked_for = {"$" + search.variable};
    for (const std::string& entry : compiler.looked_for) {
      if (const auto found = program_named(entry, package, installation); found && !compiler.tool)
        compiler.tool = *found;
    }
    if (compiler.tool && kind != CompilerKind::c) compiler.tool = observer.identify_compiler(*compiler.tool, package);
  }
  return compilers;
}

std::vector<SymbolClash> find_symbol_clashes(const Observed& package, const std::vector<Component>& frameworks,
                                             const Installation& installation) {
  std::vector<SymbolClash> clashes;
  for (const Component& framework : frameworks) {
    if (framework.is_native() || (package.parent && package.parent->data == framework.data)) continue;
    for (const Exposure& exposure : rows_for(framework, framework.data->rows().exposures)) {
      const auto defines_it = [&](const std::string& path) {
        const ObjectFile& file = installation.cache.file(path);
        return file.fits() && file.elf->exports(exposure.symbol);
      };
      const auto own = std::find_if(package.binaries.begin(), package.binaries.end(),
                                    [&](const Binary* binary) { return defines_it(binary->path); });
      if (own == package.binaries.end()) continue;
      const std::string exposed = file_loaded(framework, exposure.file, installation);
      const bool is_global = exposure.if_file.empty() ||
                             installation.files().exists(file_loaded(framework, exposure.if_file, installation));
      if (is_global && defines_it(exposed)) clashes.push_back({framework.data, exposure.title, exposed, (*own)->path});
    }
  }
  return clashes;
}

std::string find_moved_assertion(const Observed& package, const Component& parent, const Filesystem& files) {
  std::map<std::string, std::string> headers;
  Strings seen;
  Strings moved;
  for (const Binary* binary : package.binaries) {
    for (const std::string& place : binary->assertions) {
      const std::string name = place.substr(0, place.find(':'));
      const auto line = parse_integer<size_t>(text_after(place, ":").value_or(""));
      const std::string& header =
          memoized(headers, name, [&] { return files.read(parent.path + "/include/" + name).value_or(""); });
      if (!line || header.empty() || has(seen, place)) continue;
      seen.push_back(place);
      if (!has_assertion_at(header, *line)) moved.push_back(place);
    }
  }
  return moved.size() > 1 && 2 * moved.size() >= seen.size() ? moved.front() : "";
}

}  // namespace gpuprep
