#include <map>

#include "rules/install_advice.h"
#include "rules/rules.h"

namespace gpuprep {
namespace {

using FaultGroup = std::vector<const Fault*>;

/// Whether a file belongs to the framework's own package. An absent one shows it by its path or by its name.
bool is_own_file(const Library& library, const Component& component) {
  if (component.is_package()) {
    const std::vector<Binary>& own = component.contents->binaries;
    return std::any_of(own.begin(), own.end(), [&](const Binary& binary) {
      return library.file ? binary.path == library.file->path : Soname(binary.path) == library.soname;
    });
  }
  if (!component.is_native() && library.file) return library.file->path.starts_with(component.path);
  const std::string& name = library.soname.str();
  const Strings& own = component.data->libraries.own;
  const bool own_name =
      contains(name, paths::name(component.path)) ||
      std::any_of(own.begin(), own.end(), [&](const std::string& start) { return name.starts_with(start); });
  return (library.by_path && !library.file) || (!component.is_native() && own_name);
}

FindingId cause_of(const Fault& fault, const Component& component, const Knowledge& knowledge) {
  const NvidiaData& nvidia = knowledge.nvidia;
  const Library& library = *fault.library;
  const bool curable = !fault.cures.empty();
  const NvidiaLibrary* row = nvidia.library(library.soname);
  if (fault.kind == FaultKind::refused) return FindingId::execstack_refused;
  if (library.resident && curable) return FindingId::library_already_loaded;
  if (fault.kind == FaultKind::unreadable) return FindingId::library_unreadable;
  if (!library.lacking.empty() && library.lacking.front().starts_with("GLIBC_")) return FindingId::glibc_too_old;
  if (row == nullptr && is_own_file(library, component) &&
      (fault.kind != FaultKind::incompatible || (component.is_package() && library.file->path == library.needed_by)))
    return FindingId::installation_broken;
  const auto other_cuda = [&](const Candidate& c) {
    return c.file.cuda && component.code.cuda && c.file.cuda->part(0) != component.code.cuda->part(0);
  };
  switch (fault.kind) {
    case FaultKind::absent:
      if (curable) return FindingId::library_not_on_path;
      return !library.other_majors.empty() ||
                     std::any_of(library.candidates.begin(), library.candidates.end(), other_cuda)
                 ? FindingId::library_wrong_major
                 : FindingId::library_missing;
    case FaultKind::corrupt:
      return FindingId::library_corrupt;
    case FaultKind::mislinked:
      return FindingId::library_wrong_major;
    case FaultKind::other_cuda:
      return curable ? FindingId::library_shadowed : FindingId::library_wrong_major;
    case FaultKind::too_old:
      if (curable) return FindingId::library_shadowed;
      return row == &nvidia.at("libcudnn") ? FindingId::cudnn_too_old : FindingId::library_too_old;
    case FaultKind::incompatible:
      if (library.soname.stem() == "libstdc++") return FindingId::libstdcxx_too_old;
      return curable || row != nullptr ? FindingId::library_shadowed : FindingId::library_too_old;
    default:
      return FindingId::library_shadowed;
  }
}

std::string library_headline(FindingId id, const Strings& sonames, const Component& component) {
  const std::string names =
      sonames.size() <= 3 ? listing(sonames) : formatted("{} and {} more libraries", sonames[0], sonames.size() - 1);
  const char* verb = sonames.size() == 1 ? "is" : "are";
  switch (id) {
    case FindingId::library_not_on_path:
      return formatted("{} {} installed where {} does not look", names, verb, component.title);
    case FindingId::library_missing:
      return formatted("{} {} not installed", names, verb);
    case FindingId::library_unreadable:
      return formatted("{} looks for {} where this user may not read", component.title, names);
    case FindingId::library_wrong_major:
      return formatted("{} needs {}, and finds another version", component.title, names);
    case FindingId::library_corrupt:
      return formatted("{} {} damaged", names, verb);
    case FindingId::library_already_loaded:
      return formatted("it is too late to give this process the right {}", names);
    case FindingId::installation_broken:
      return formatted("the installation of {} is incomplete", component.title);
    case FindingId::glibc_too_old:
      return formatted("{} was built for a newer glibc than this system's", component.title);
    case FindingId::execstack_refused:
      return formatted("this glibc refuses to load {} into {}", names, component.title);
    case FindingId::library_shadowed:
      return formatted("{} gets the wrong copy of {}", component.title, names);
    default:
      return formatted("{} {} too old for {}", names, verb, component.title);
  }
}

/// Libraries that lie in one installation share a note.
Strings absence_notes(const FaultGroup& faults, const Component& component) {
  Strings notes;
  std::map<std::string, std::vector<const LibraryFile*>> by_install;
  Strings nowhere;
  for (const Fault* fault : faults) {
    const Library& library = *fault->library;
    if (!fault->is_unreached()) continue;
    if (!fault->detail.empty()) notes.push_back(fault->detail);
    if (!fault->cures.empty()) {
      by_install[fault->cures[0]->install].push_back(&fault->cures[0]->file);
    } else if (!library.candidates.empty()) {
      const LibraryFile& file = library.candidates[0].file;
      notes.push_back(formatted("{} will not do: it is{}{}", file.path,
                                file.version ? " version " + file.version->str() : "",
                                file.cuda ? formatted(" for CUDA {}", file.cuda->part(0)) : ""));
    } else if (!library.other_majors.empty()) {
      notes.push_back(formatted("instead of {} there is {}", library.soname.str(), library.other_majors[0]));
    } else if (fault->detail.empty()) {
      nowhere.push_back(library.soname.str());
    }
  }
  for (const auto& [install, found] : by_install) {
    Strings names;
    for (const LibraryFile* file : found) names.push_back(file->soname.empty() ? file->path : file->soname.str());
    notes.push_back(found.size() == 1 ? "it is at " + found[0]->path
                                      : formatted("{} are in {}", listing(names, 12), install));
  }
  if (!by_install.empty()) {
    notes.push_back(formatted("neither the search path of {} nor LD_LIBRARY_PATH leads there",
                              paths::name(faults[0]->library->needed_by)));
  }
  if (!nowhere.empty()) {
    notes.push_back(
        formatted("no {} on the search path, nor in the environment's wheels, conda prefix, {} or the usual "
                  "toolkit folders",
                  listing(nowhere, 12, "or"), component.traits().home_variable));
  }
  return notes;
}

Strings presence_notes(const FaultGroup& faults, const NvidiaData& nvidia) {
  Strings notes;
  Strings families;
  for (const Fault* fault : faults) {
    const Library& library = *fault->library;
    const std::string family =
        fault->kind == FaultKind::mixed_release ? nvidia.library(library.soname)->head : library.soname.str();
    if (fault->is_unreached() || has(families, family)) continue;
    families.push_back(family);
    notes.push_back(fault->detail);
    if (!fault->cures.empty() && fault->cures[0]->file.identity != library.file->identity) {
      notes.push_back(formatted("it {}; the one to use is {}",
                                library.resident ? "is loaded already" : "wins by " + library.found_by.describe(),
                                fault->cures[0]->file.path));
    }
  }
  return notes;
}

/// The changes to the loader's variables that would cure some of the faults.
Remedies path_remedies(const FaultGroup& faults, const Component& component) {
  Remedies remedies;
  Strings entries;
  const auto add = [&](Remedy (*make)(std::string, std::string), const char* variable, const std::string& entry) {
    if (has(entries, entry)) return;
    entries.push_back(entry);
    remedies.push_back(make(variable, entry));
    if (remedies.size() > 1 && make == prepend_to_path) remedies.back().relation = Remedy::Relation::next_step;
  };
  for (const Fault* fault : faults) {
    const Library& library = *fault->library;
    if (fault->is_unreached() && !fault->cures.empty()) {
      add(prepend_to_path, "LD_LIBRARY_PATH", paths::parent(fault->cures[0]->file.path));
    } else if (library.found_by.kind == FoundBy::Kind::preload) {
      add(remove_from_path, "LD_PRELOAD", library.file->path);
    } else if (library.found_by.kind == FoundBy::Kind::library_path &&
               (!fault->cures.empty() || !component.is_native())) {
      add(remove_from_path, "LD_LIBRARY_PATH", paths::parent(library.file->path));
    }
  }
  return remedies;
}

/// Whether the right file is sound and in the environment, and another file is loaded in its place.
bool is_only_passed_over(const Fault& fault, const Report& report) {
  const auto& loaded = fault.library->file;
  if (!report.python || !loaded || fault.cures.empty()) return false;
  const LibraryFile& right = fault.cures[0]->file;
  return right.identity != loaded->identity && report.python->holds(right.path);
}

bool only_reinstalls(const Remedies& remedies) {
  const auto* goal = remedies.size() == 1 ? std::get_if<Remedy::Goal>(&remedies[0].action) : nullptr;
  return goal != nullptr && goal->requirements.empty();
}

Remedies library_remedies(FindingId id, const FaultGroup& faults, const std::vector<Soname>& lacking,
                          const Component& component, const Report& report) {
  if (id == FindingId::installation_broken) return reinstall_framework(report, component);
  if (id == FindingId::glibc_too_old) {
    return {
        manual(formatted("install a build of {} for this system, build it here, or use a container of a newer system",
                         component.title))};
  }
  if (id == FindingId::execstack_refused) {
    Strings words{"patchelf", "--clear-execstack"};
    for (const Fault* fault : faults) words.push_back(fault->library->file->path);
    Remedies remedies{manual(formatted("install a later release of {}", component.title))};
    add_alternatives(remedies, {{Remedy::Command{words}, "clear the request, which few libraries need"}});
    return remedies;
  }
  if (id == FindingId::library_already_loaded) {
    return {manual(component.is_native()
                       ? "restart the program through `gpuprep run`, which repairs this before anything is loaded"
                       : "restart the process, and call gpuprep's setup() before any framework is imported")};
  }
  Remedies remedies = path_remedies(faults, component);
  if (id == FindingId::library_unreadable) {
    add_alternatives(
        remedies,
        {manual("ask the owner to make the file and its directories readable; `namei -l PATH` shows who may")});
    return remedies;
  }
  const bool needs_install =
      std::any_of(faults.begin(), faults.end(), [](const Fault* fault) { return fault->cures.empty(); });
  if (!needs_install && !remedies.empty()) return remedies;
  const Remedies install =
      id == FindingId::libstdcxx_too_old
          ? install_libstdcxx(report)
          : rules_for(component).install_libraries(report, component,
                                                   needs_install ? lacking : std::vector{faults[0]->library->soname});
  // To write a sound file again does not change which file is found first.
  if (!needs_install && only_reinstalls(install) && is_only_passed_over(*faults[0], report)) {
    return {manual(
        formatted("remove the package that holds {} if nothing else uses it, or give {} an environment of its own",
                  faults[0]->library->file->path, component.title))};
  }
  append(remedies, install);
  return remedies;
}

}  // namespace

Findings library_findings(const Observed& framework, const std::vector<Fault>& faults, const Report& report) {
  const Component& component = framework;
  std::map<FindingId, FaultGroup> by_cause;
  std::vector<Soname> lacking;  // One command installs them all, whichever finding it is taken from.
  for (const Fault& fault : faults) {
    by_cause[cause_of(fault, component, *report.knowledge)].push_back(&fault);
    if (fault.cures.empty() && fault.kind != FaultKind::unreadable && fault.kind != FaultKind::refused)
      add_once(lacking, fault.library->soname);
  }
  Findings findings;
  for (const auto& [id, group] : by_cause) {
    Finding& finding = findings.emplace_back(Finding{id, Severity::warning, ""});
    Need lost = Need::optional;
    for (const Fault* fault : group) {
      lost = std::max(lost, fault->lost);
      add_once(finding.subjects, fault->library->soname.str());
    }
    if (lost > Need::optional) finding.severity = Severity::error;
    finding.message = library_headline(id, finding.subjects, component);
    finding.notes = absence_notes(group, component);
    append(finding.notes, presence_notes(group, report.knowledge->nvidia));
    if (lost == Need::feature)
      finding.notes.emplace_back("the GPU is listed all the same; the first operation that needs the library fails");
    finding.remedies = library_remedies(id, group, lacking, component, report);
  }
  return findings;
}

}  // namespace gpuprep
