#include "repair/repair.h"

#include "loader/model.h"
#include "packages/xla_toolchain.h"
#include "rules/rules.h"

namespace gpuprep {
namespace {

constexpr const char* ptxas_link = "cuda/bin/ptxas";
constexpr const char* libdevice_link = "cuda/nvvm/libdevice/libdevice.10.bc";

/// Links reach every child process, so beside the vendors' libraries only these, of which a newer one serves any
/// program.
bool may_link(const Soname& soname, const Report& report) {
  return report.knowledge->is_gpu_library(soname) || soname.stem() == "libstdc++" || soname.stem() == "libgcc_s";
}

void set_link(Repair& repair, const std::string& name, const std::string& target, const std::string& reason) {
  repair.links.insert_or_assign(name, Symlink{name, target, reason});
}

void link_candidate(Repair& repair, const Fault& fault, const Candidate& candidate, const Observed& framework,
                    const std::vector<Fault>& faults) {
  const std::string& soname = fault.library->soname.str();
  for (const auto& [member, path] : candidate.family) {
    const std::string& name = member.str();
    const bool same = repair.links.contains(name) && repair.links[name].target == path;
    if (name != soname && !same) set_link(repair, name, path, "of one release with " + soname);
  }
  set_link(repair, soname, candidate.file.path,
           fault.kind == FaultKind::absent ? "not on the search path of " + framework.title : fault.detail);
  if (framework.traits().libraries_stay_in_place && !framework.is_native()) repair.by_full_path.insert(soname);
  for (const auto& [dependency, path] : candidate.dependencies) {
    const std::string& name = dependency.str();
    // A dependency that the framework already gets is kept, and linked so that the new library finds it too.
    const Library* present = framework.library(dependency.stem());
    const bool sound =
        present != nullptr && present->soname == dependency && present->state == LibraryState::found &&
        std::none_of(faults.begin(), faults.end(), [&](const Fault& other) { return other.library == present; });
    if (!repair.links.contains(name)) set_link(repair, name, sound ? present->file->path : path, "needed by " + soname);
  }
}

int verdict_rank(Verdict verdict) { return verdict == Verdict::gpu ? 2 : verdict == Verdict::unknown ? 1 : 0; }

bool starts(const Observed& framework, const Report& report) {
  const auto faults = library_faults(framework, report);
  return std::none_of(faults.begin(), faults.end(),
                      [](const Fault& fault) { return fault.lost == Need::start && !fault.doubtful; });
}

std::string prepended(const std::string& entry, const std::string& list) {
  if (list == entry || list.starts_with(entry + ":")) return list;
  return list.empty() ? entry : entry + ":" + list;
}

}  // namespace

bool repair_driver(Repair& repair, const Report& now) {
  if (now.backend == Backend::cpu || now.scope != Scope::here) return false;
  const std::string soname(driver_soname);
  // By its soname's path, so that the link outlives a driver upgrade.
  if (!now.host.working_driver.empty() && !repair.links.contains(soname)) {
    set_link(repair, soname, now.host.working_driver, "the driver's own library");
    for (const std::string& path : now.host.working_driver_libraries) {
      set_link(repair, paths::name(path), path, "part of the driver");
    }
    return true;
  }
  if (!now.host.working_driver.empty()) return repair.by_full_path.insert(soname).second;
  for (const Observed& framework : now.frameworks) {
    const Library* driver = framework.library("libcuda");
    if (!driver_of(framework, now.host).plain_name_missing || driver == nullptr || !driver->file ||
        repair.links.contains("libcuda.so"))
      continue;
    set_link(repair, "libcuda.so", driver->file->path, "cuDNN opens the driver by this name");
    return true;
  }
  return false;
}

bool repair_libraries(Repair& repair, const Report& now, size_t framework) {
  const Observed& subject = *now.all()[framework];
  const std::vector<Fault> faults = library_faults(subject, now);
  const Repair before = repair;
  bool grew = false;
  for (const Fault& fault : faults) {
    const Library& library = *fault.library;
    // A link to a library that is nowhere else hides nothing.
    const bool only_copy = subject.traits().libraries_stay_in_place && fault.kind == FaultKind::absent;
    if (library.resident || !(only_copy || may_link(library.soname, now)) ||
        (fault.lost != Need::start && !gpu_matters(now, subject)))
      continue;
    const auto link = repair.links.find(library.soname.str());
    if (link != repair.links.end()) {
      const auto earlier = before.links.find(library.soname.str());
      if (earlier == before.links.end() || earlier->second.target != link->second.target)
        continue;  // Chosen in this very step.
      if ((!library.file || library.file->path != link->second.target) &&
          repair.by_full_path.insert(library.soname.str()).second) {
        grew = true;
        continue;
      }
    }
    for (const Candidate* candidate : fault.cures) {
      if (!repair.tried.insert(library.soname.str() + "=" + candidate->file.path).second) continue;
      link_candidate(repair, fault, *candidate, subject, faults);
      grew = true;
      break;
    }
  }
  return grew;
}

bool repair_toolchain(Repair& repair, const Report& now, size_t framework) {
  const Observed& subject = *now.all()[framework];
  if (!subject.toolchain || !gpu_matters(now, subject) || repair.links.contains(ptxas_link) ||
      repair.links.contains(libdevice_link))
    return false;
  const Toolchain& toolchain = *subject.toolchain;
  const auto fits = [&](const Tool& tool) { return why_unfit(tool, subject, now).empty(); };
  const auto other = std::find_if(toolchain.other_ptxas.begin(), toolchain.other_ptxas.end(), fits);
  const bool new_ptxas = !has_fit_ptxas(toolchain, subject, now) && other != toolchain.other_ptxas.end();
  const bool new_libdevice = !toolchain.libdevice && !toolchain.other_libdevice.empty();
  if (!new_ptxas && !new_libdevice) return false;
  const std::string& variable = subject.quirks.ptxas.directory_variable;
  if (!variable.empty() && (subject.xla.data_directory || now.variables.get(variable)))
    add_once(repair.toolchain_variables, variable);
  // The directory replaces any that XLA_FLAGS named, so it also holds whichever of the two was in order.
  if (new_ptxas || toolchain.ptxas)
    set_link(repair, ptxas_link, new_ptxas ? other->path : toolchain.ptxas->path, "XLA's assembler");
  if (new_libdevice || toolchain.libdevice) {
    set_link(repair, libdevice_link, new_libdevice ? toolchain.other_libdevice[0].path : toolchain.libdevice->path,
             "XLA's mathematical functions");
  }
  return true;
}

bool repair_stack(Repair& repair, const Report& now, size_t framework) {
  const std::vector<Fault> faults = library_faults(*now.all()[framework], now);
  const std::string own = now.variables.text(tunables_variable);
  if (contains(own, "glibc.rtld.execstack") ||
      std::none_of(faults.begin(), faults.end(), [](const Fault& fault) { return fault.kind == FaultKind::refused; }))
    return false;
  repair.variables.push_back({tunables_variable, (own.empty() ? "" : own + ":") + forced_stack_tunable,
                              "make the stack executable, as older glibcs did"});
  return true;
}

bool repair_masks(Repair& repair, const Report& now) {
  VariableChanges changes = gpu_matters(now) ? mask_repairs(now.host, now.vendor, now.variables) : VariableChanges();
  append(repair.variables, changes);
  return !changes.empty();
}

bool repair_target(Repair& repair, const Report& now, size_t framework) {
  const Observed& subject = *now.all()[framework];
  const bool is_engine = !subject.is_package() || subject.standalone;
  if (!is_engine || !gpu_matters(now, subject)) return false;
  const VariableChanges changes = target_overrides(subject, driver_of(subject, now.host), now);
  append(repair.variables, changes);
  return !changes.empty();
}

FindingId finding_cured_by(const VariableChange& change) {
  if (has(mask_variables, change.name)) return FindingId::visible_devices_invalid;
  return change.name == tunables_variable ? FindingId::execstack_refused : FindingId::gpu_arch_unsupported;
}

bool cures(const Report& after, const Finding& finding) {
  return std::none_of(after.findings.begin(), after.findings.end(), [&](const Finding& left) {
    const bool shares = std::any_of(left.subjects.begin(), left.subjects.end(),
                                    [&](const std::string& subject) { return has(finding.subjects, subject); });
    return left.owner() == finding.owner() && (finding.subjects.empty() ? left.id == finding.id : shares);
  });
}

bool is_improvement(const Report& before, const Report& after) {
  bool better = std::any_of(before.findings.begin(), before.findings.end(), [&](const Finding& finding) {
    const bool counts = !finding.package || finding.id == FindingId::execstack_refused;  // It loads nothing else.
    return finding.severity != Severity::info && counts && cures(after, finding);
  });
  const auto earlier = before.all();
  const auto later = after.all();
  for (size_t i = 0; i < earlier.size(); ++i) {
    const Observed& was = *earlier[i];
    const Observed& is = *later[i];
    const size_t faults_before = library_faults(was, before).size();
    const size_t faults_after = library_faults(is, after).size();
    if (verdict_rank(is.verdict) < verdict_rank(was.verdict) || (starts(was, before) && !starts(is, after)))
      return false;
    if (was.verdict == Verdict::gpu && (is.gpu_count < was.gpu_count || faults_after > faults_before)) return false;
    // A package that fails all the same is no reason to change what every program loads.
    better = better || verdict_rank(is.verdict) > verdict_rank(was.verdict) ||
             (was.is_package() && was.verdict == Verdict::fails && is.verdict == Verdict::cpu);
  }
  return better;
}

std::string directory_name(const LinkDirectory& directory) {
  // The content is checked at each use, so a collision costs only a rebuild.
  Strings content{GPUPREP_VERSION, directory.preload_program};
  for (const Symlink& link : directory.links) append(content, {link.name, link.target});
  append(content, directory.preload);
  for (const VariableChange& change : directory.variables) {
    if (!has(mask_variables, change.name)) append(content, {change.name, change.value.value_or("")});
  }
  return formatted("links-{:016x}", fnv1a(join(content, {"\0", 1})));
}

VariableChanges fix_changes(const PathFix& fix, const Component& component, const Environment& environment) {
  const FixEntry* entry = fix.entry_for(component.name);
  if (entry == nullptr || entry->toolchain.empty()) return {};
  const LinkDirectory directory{
      fix.directory() + "/" + entry->name, entry->toolchain, {}, "", entry->toolchain_variables};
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
  bool toolchain = false;
  for (const Symlink& link : directory.links) {
    toolchain = toolchain || contains(link.name, "/");
    if (!contains(link.name, "/")) sonames.push_back(link.name);
  }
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
  for (const std::string& name : directory.toolchain_variables) {
    changes.push_back(
        {name, directory.path + "/cuda", "shows ptxas and libdevice to a framework that ignores XLA_FLAGS"});
  }
  // XLA_FLAGS that does not start with a flag names a file of them, and cannot be added to.
  const std::string flags(trim(environment.text("XLA_FLAGS")));
  if (toolchain && (flags.empty() || flags.starts_with('-'))) {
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
