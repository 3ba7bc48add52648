#include "repair/steps.h"

#include "knowledge/words.h"
#include "loader/model.h"
#include "rules/faults.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

/// Links reach every child process. So beside the vendors' libraries, only those are linked of which a newer one serves
/// any program, or which are nowhere else and so hide nothing.
bool may_link(const Fault& fault, const Component& component, const Knowledge& knowledge) {
  const Soname& soname = fault.library->soname;
  return knowledge.is_gpu_library(soname) || soname.stem() == "libstdc++" || soname.stem() == "libgcc_s" ||
         (backend_of(component).traits().libraries_stay_in_place && fault.kind == FaultKind::absent);
}

void link_candidate(Repair& repair, const Fault& fault, const Candidate& candidate, const Observed& component,
                    const std::vector<Fault>& faults) {
  const Soname& soname = fault.library->soname;
  for (const auto& [member, path] : candidate.family) {
    const bool is_linked = repair.libraries.contains(member) && repair.libraries[member].target == path;
    if (member != soname && !is_linked) repair.link(member, path, say::repair::same_release(soname.str()).str());
  }
  repair.link(soname, candidate.file.path,
              (fault.kind == FaultKind::absent ? say::repair::off_path(component.title) : fault.detail).str());
  if (backend_of(component).traits().libraries_stay_in_place && !component.is_native())
    repair.by_full_path.insert(soname);
  for (const auto& [dependency, path] : candidate.dependencies) {
    // A dependency that the component already gets is kept, and linked so that the new library finds it too.
    const Library* present = component.library(dependency.stem());
    const bool is_sound =
        present != nullptr && present->soname == dependency && present->state == LibraryState::found &&
        std::none_of(faults.begin(), faults.end(), [&](const Fault& other) { return other.library == present; });
    if (!repair.libraries.contains(dependency))
      repair.link(dependency, is_sound ? present->file->path : path, say::repair::needed_by(soname.str()).str());
  }
}

bool add_variables(Repair& repair, const VariableChanges& changes) {
  append(repair.variables, changes);
  return !changes.empty();
}

}  // namespace

bool repair_driver(Repair& repair, const Facts& facts) {
  if (facts.backend == Backend::cpu || facts.scope != Scope::here) return false;
  return std::any_of(all_vendors.begin(), all_vendors.end(),
                     [&](Vendor vendor) { return backend_of(vendor).repair_driver(repair, facts); });
}

bool repair_masks(Repair& repair, const Facts& facts) {
  return gpu_matters(facts) &&
         add_variables(repair, backend_of(facts.vendor).mask_repairs(facts.host, facts.variables));
}

bool repair_libraries(Repair& repair, const Observed& component, const Facts& facts) {
  const std::vector<Fault> faults = library_faults(component, facts);
  const std::map<Soname, Symlink> before = repair.libraries;
  bool grew = false;
  for (const Fault& fault : faults) {
    const Library& library = *fault.library;
    if (library.resident || !may_link(fault, component, *facts.knowledge) ||
        (fault.lost != Need::start && !gpu_matters(facts, component)))
      continue;
    if (const auto link = repair.libraries.find(library.soname); link != repair.libraries.end()) {
      const auto earlier = before.find(library.soname);
      if (earlier == before.end() || earlier->second.target != link->second.target)
        continue;  // This very step chose it.
      const bool is_reached = library.file && library.file->path == link->second.target;
      if (!is_reached && repair.by_full_path.insert(library.soname).second) {
        grew = true;
        continue;
      }
    }
    for (const Candidate* candidate : fault.cures) {
      if (!repair.tried.emplace(library.soname, candidate->file.path).second) continue;
      link_candidate(repair, fault, *candidate, component, faults);
      grew = true;
      break;
    }
  }
  return grew;
}

bool repair_toolchain(Repair& repair, const Observed& component, const Facts& facts) {
  return gpu_matters(facts, component) && backend_of(component).repair_toolchain(repair, component, facts);
}

bool repair_stack(Repair& repair, const Observed& component, const Facts& facts) {
  const std::vector<Fault> faults = library_faults(component, facts);
  const std::string own = facts.variables.text(tunables_variable);
  if (contains(own, "glibc.rtld.execstack") ||
      std::none_of(faults.begin(), faults.end(), [](const Fault& fault) { return fault.kind == FaultKind::refused; }))
    return false;
  return add_variables(repair, {{tunables_variable, (own.empty() ? "" : own + ":") + forced_stack_tunable,
                                 say::repair::executable_stack().str()}});
}

bool repair_with_override(Repair& repair, const Observed& component, const Facts& facts) {
  return component.is_engine() && gpu_matters(facts, component) &&
         add_variables(repair, backend_of(component).target_overrides(component, facts));
}

FindingId finding_cured_by(const VariableChange& change) {
  if (has(mask_variables, change.name)) return FindingId::visible_devices_invalid;
  return change.name == tunables_variable ? FindingId::execstack_refused : FindingId::gpu_arch_unsupported;
}

}  // namespace gpuprep
