#include "repair/directory.h"

#include "model/job_names.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

std::string prepended(const std::string& entry, const std::string& list) {
  if (list == entry || list.starts_with(entry + ":")) return list;
  return list.empty() ? entry : entry + ":" + list;
}

}  // namespace

std::string directory_name(const LinkDirectory& directory) {
  // The content is checked at each use, so a collision costs only a rebuild.
  Strings content{GPUPREP_VERSION, directory.preload_program};
  for (const Symlink& link : directory.links()) append(content, {link.name, link.target});
  append(content, directory.preload);
  for (const VariableChange& change : directory.variables) {
    if (!has(mask_variables, change.name)) append(content, {change.name, change.value.value_or("")});
  }
  return formatted("links-{:016x}", fnv1a(join(content, {"\0", 1})));
}

VariableChanges fix_changes(const PathFix& fix, const Component& component, const Environment& environment) {
  const FixEntry* entry = fix.entry_for(component.name);
  if (entry == nullptr || entry->toolchain.empty()) return {};
  const LinkDirectory directory{.path = fix.directory() + "/" + entry->name,
                                .tools = entry->toolchain,
                                .tool_variables = entry->toolchain_variables};
  VariableChanges changes = directory_changes(directory, environment);
  std::erase_if(changes, [&](const VariableChange& change) {
    const auto own = environment.get(change.name);
    return own && (change.name != "XLA_FLAGS" || contains(*own, xla_data_flag));
  });
  return changes;
}

VariableChanges directory_changes(const LinkDirectory& directory, const Environment& environment) {
  VariableChanges changes = directory.variables;
  Strings sonames;
  for (const Symlink& link : directory.libraries) sonames.push_back(link.name);
  if (!sonames.empty()) {
    changes.push_back({"LD_LIBRARY_PATH", prepended(directory.path, environment.text("LD_LIBRARY_PATH")),
                       "links to " + listing(sonames, 3)});
  }
  if (!directory.preload.empty()) {
    // LD_PRELOAD splits at spaces, and then the bare name has to do: the directory is on the search path.
    const std::string preloader =
        contains(directory.path, " ") ? preloader_name : directory.path + "/" + preloader_name;
    changes.push_back({"LD_PRELOAD", prepended(preloader, environment.text("LD_PRELOAD")),
                       formatted("loads {} by full path in {} alone, where the search would not",
                                 counted(directory.preload.size(), "file"), directory.preload_program)});
  }
  for (const std::string& name : directory.tool_variables) {
    changes.push_back(
        {name, directory.path + "/cuda", "shows ptxas and libdevice to a framework that ignores XLA_FLAGS"});
  }
  // XLA_FLAGS that does not start with a flag names a file of them, and cannot be added to.
  const std::string flags(trim(environment.text("XLA_FLAGS")));
  if (!directory.tools.empty() && (flags.empty() || flags.starts_with('-'))) {
    const bool spaced = directory.path.find_first_of(" \t") != std::string::npos;
    const std::string quote = !spaced ? "" : contains(directory.path, "'") ? "\"" : "'";
    changes.push_back(
        {"XLA_FLAGS",
         formatted("{}{}{}{}{}/cuda{}", flags, flags.empty() ? "" : " ", xla_data_flag, quote, directory.path, quote),
         "shows XLA ptxas and libdevice"});
  }
  return changes;
}

}  // namespace gpuprep
