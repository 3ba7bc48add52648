// Whether a package was built for the framework that it loads into.
#include "python/requirement.h"
#include "rules/rules.h"

namespace gpuprep {
namespace {

/// The requirement on its parent, if the installed release does not meet it.
std::string unmet_requirement(const Component& package) {
  const auto release = Version::parse(package.parent->version.value_or(""));
  if (!release) return "";
  for (const std::string& name : package.parent->data->distributions) {
    const auto pin = package.origin.pins.find(name);
    if (pin == package.origin.pins.end() || pin->second.empty()) continue;
    if (package.origin.conda) {
      const auto range = VersionRange::parse(pin->second);
      if (range && !range->contains(*release)) return name + " " + pin->second;
    } else if (const auto wanted = Requirement::parse(name + pin->second);
               wanted && !wanted->allows(*package.parent->version)) {
      return wanted->str();
    }
  }
  return "";
}

Phrase other_release_message(const Component& package) {
  return say::extension::other_release(package.title_and_version(), package.parent->title_and_version());
}

Remedies misfit_remedies(const Component& package, const Facts& facts) {
  if (const auto& variable = package.settings.selects_file)
    return {unset_variable(say::variable::let_it_choose(), variable->first)};
  Remedies remedies = install_other_build(package, facts);
  const Phrase otherwise = remedies.empty()
                               ? say::extension::install_matching(package.title, describe_parent(*package.parent))
                               : say::extension::build_here();
  add_alternatives(remedies, {manual(otherwise)});
  return remedies;
}

/// A release from the table has no files whose symbols could show that it loads all the same.
Findings pinned_misfit_findings(const Observed& package, const Facts& facts) {
  const std::string requirement = unmet_requirement(package);
  if (requirement.empty() && package.pinning->suits_parent) return {};
  Finding finding{FindingId::extension_mismatch,
                  Severity::error,
                  requirement.empty()
                      ? say::extension::other_toolkit(package.title_and_version(), package.parent->title_and_version())
                      : other_release_message(package),
                  {},
                  install_other_build(package, facts),
                  effects_of(Need::start)};
  if (!requirement.empty()) finding.notes = {say::extension::demands(requirement)};
  return {finding};
}

}  // namespace

bool is_misfit(const Fault& fault, const Component& package, const Facts& facts) {
  if (!package.parent) return false;
  const Library& library = *fault.library;
  if (fault.kind == FaultKind::incompatible) {
    // Versions, such as GLIBCXX_3.4.32, are the system's.
    return library.soname.stem() != "libstdc++" && !library.lacking.empty() &&
           !matches("G*_[0-9]*", library.lacking.front());
  }
  return fault.kind == FaultKind::absent &&
         (has(package.parent->data->extensions.libraries, library.soname.stem()) ||
          (!facts.knowledge->family_of(library.soname).empty() && toolkit_conflict(package)));
}

Findings misfit_findings(const Question& question, const std::vector<Fault>& misfits) {
  constexpr size_t most_notes = 3;
  const Observed& package = question.component;
  if (!package.parent) return {};
  if (package.pinning) return pinned_misfit_findings(package, question.facts);
  const auto conflict = toolkit_conflict(package);
  const bool raises = conflict && conflict->is_checked && !question.is_imported;
  const bool fails = raises || !misfits.empty();
  const std::string requirement = unmet_requirement(package);
  if (!fails && requirement.empty()) return {};

  Finding finding{FindingId::extension_mismatch, fails ? Severity::error : Severity::warning,
                  fails && conflict ? conflict->message : other_release_message(package)};
  if (!requirement.empty()) finding.notes.push_back(say::extension::demands(requirement));
  for (const Fault& fault : misfits) {
    const Library& library = *fault.library;
    add_once(finding.subjects, library.soname.str());
    append(finding.effects, effects_of(fault.lost));
    if (finding.subjects.size() > most_notes) continue;
    finding.notes.push_back(
        fault.detail.empty() ? say::extension::does_not_find(library.needed_by, library.soname.str()) : fault.detail);
  }
  if (misfits.empty()) {
    finding.notes.push_back(raises ? say::extension::compares() : say::extension::loads_all_the_same());
  }
  if (const auto& variable = package.settings.selects_file)
    finding.notes.push_back(say::variable::value(variable->first, variable->second));
  if (raises) append(finding.effects, effects_of(Need::start));
  finding.remedies = misfit_remedies(package, question.facts);
  return {finding};
}

Findings other_headers_findings(const Question& question) {
  const Observed& package = question.component;
  if (package.moved_assertion.empty()) return {};
  return {{FindingId::extension_mismatch,
           Severity::warning,
           other_release_message(package),
           {say::extension::moved_assertion(package.moved_assertion), say::extension::may_crash()},
           {manual(say::extension::build_again())}}};
}

}  // namespace gpuprep
