#include <map>

#include "base/format.h"
#include "diagnosis/install.h"
#include "diagnosis/rules.h"
#include "knowledge/nvidia.h"

namespace gpuprep {
namespace {

/// Whether a file belongs to the framework's own package. An absent one shows it by its path or by its name.
bool is_own_file(const Library& library, const Build& build) {
  if (!build.native && library.file) return library.file->path.starts_with(build.path);
  const bool namesake = contains(library.soname, paths::name(build.path)) || library.soname.starts_with("libc10");
  return contains(library.problem, "there is no ") || (!build.native && namesake);
}

FindingId cause_of(const Fault& fault, const Build& build) {
  const Library& library = *fault.library;
  const bool curable = !cures_for(fault, build).empty();
  if (library.resident && curable) return FindingId::library_already_loaded;
  if (nvidia_library(library.soname) == nullptr && is_own_file(library, build) && fault.kind != FaultKind::incompatible)
    return FindingId::installation_broken;
  const auto other_cuda = [&](const Candidate& c) {
    return c.file.cuda && build.cuda && c.file.cuda->part(0) != build.cuda->part(0);
  };
  switch (fault.kind) {
    case FaultKind::absent:
      if (curable) return FindingId::library_not_on_path;
      return !library.relatives.empty() || std::any_of(library.elsewhere.begin(), library.elsewhere.end(), other_cuda)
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
      return library.soname.starts_with("libcudnn") ? FindingId::cudnn_too_old : FindingId::library_too_old;
    case FaultKind::incompatible:
      if (stem_of(library.soname) == "libstdc++") return FindingId::libstdcxx_too_old;
      return curable || nvidia_library(library.soname) != nullptr ? FindingId::library_shadowed
                                                                  : FindingId::library_too_old;
    case FaultKind::stray:
      break;
  }
  return FindingId::library_shadowed;
}

std::string library_headline(FindingId id, const Strings& sonames, const Build& build) {
  const bool one = sonames.size() == 1;
  const std::string names =
      sonames.size() <= 3 ? listing(sonames) : formatted("{} and {} more libraries", sonames[0], sonames.size() - 1);
  const char* verb = one ? "is" : "are";
  switch (id) {
    case FindingId::library_not_on_path:
      return formatted("{} {} installed where {} does not look", names, verb, build.title);
    case FindingId::library_missing:
      return formatted("{} {} not installed", names, verb);
    case FindingId::library_wrong_major:
      return formatted("{} needs {}, and finds another version", build.title, names);
    case FindingId::library_corrupt:
      return formatted("{} {} damaged", names, verb);
    case FindingId::library_already_loaded:
      return formatted("it is too late to give this process the right {}", names);
    case FindingId::installation_broken:
      return formatted("the installation of {} is incomplete", build.title);
    case FindingId::library_shadowed:
      return formatted("{} gets the wrong copy of {}", build.title, names);
    default:
      return formatted("{} {} too old for {}", names, verb, build.title);
  }
}

std::string directory_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

/// Libraries that lie in one installation share a note.
Strings absence_notes(const std::vector<const Fault*>& faults, const Build& build) {
  Strings notes;
  std::map<std::string, std::vector<const LibraryFile*>> by_place;
  Strings nowhere;
  for (const Fault* fault : faults) {
    const Library& library = *fault->library;
    if (fault->kind != FaultKind::absent) continue;
    if (!fault->detail.empty()) notes.push_back(fault->detail);
    if (const auto cures = cures_for(*fault, build); !cures.empty()) {
      by_place[cures[0]->place].push_back(&cures[0]->file);
    } else if (!library.elsewhere.empty()) {
      const LibraryFile& file = library.elsewhere[0].file;
      notes.push_back(formatted("{} will not do: it is{}{}", file.path,
                                file.version ? " version " + file.version->str() : "",
                                file.cuda ? formatted(" for CUDA {}", file.cuda->part(0)) : ""));
    } else if (!library.relatives.empty()) {
      notes.push_back(formatted("instead of {} there is {}", library.soname, library.relatives[0]));
    } else if (fault->detail.empty()) {
      nowhere.push_back(library.soname);
    }
  }
  for (const auto& [place, found] : by_place) {
    Strings names;
    for (const LibraryFile* file : found) names.push_back(file->soname.empty() ? file->path : file->soname);
    notes.push_back(found.size() == 1 ? "it is at " + found[0]->path
                                      : formatted("{} are in {}", listing(names, 12), place));
  }
  if (!by_place.empty()) {
    const std::string& caller = faults[0]->library->needed_by;
    notes.push_back(formatted("neither the search path of {} nor LD_LIBRARY_PATH leads there",
                              caller.substr(caller.rfind('/') + 1)));
  }
  if (!nowhere.empty()) {
    notes.push_back(
        formatted("no {} on the search path, nor in the environment's wheels, conda prefix, CUDA_HOME or the usual "
                  "toolkit folders",
                  replace_all(listing(nowhere, 12), " and ", " or ")));
  }
  return notes;
}

Strings presence_notes(const std::vector<const Fault*>& faults, const Build& build) {
  Strings notes;
  Strings families;
  for (const Fault* fault : faults) {
    const Library& library = *fault->library;
    const NvidiaLibrary* row = nvidia_library(library.soname);
    const std::string family =
        row != nullptr && fault->kind == FaultKind::stray ? std::string(row->head) : library.soname;
    if (fault->kind == FaultKind::absent || has(families, family)) continue;
    families.push_back(family);
    notes.push_back(fault->detail);
    if (const auto cures = cures_for(*fault, build);
        !cures.empty() && cures[0]->file.identity != library.file->identity) {
      notes.push_back(formatted("it {}; the one to use is {}",
                                library.resident ? "is loaded already" : "wins by " + library.rule,
                                cures[0]->file.path));
    }
  }
  return notes;
}

Strings library_help(FindingId id, const std::vector<const Fault*>& faults, const Strings& lacking,
                     const FrameworkReport& framework, const Report& report) {
  const Build& build = framework.build;
  if (id == FindingId::installation_broken) return {reinstall_framework(report, build)};
  if (id == FindingId::library_already_loaded && build.native)
    return {"restart the program through `gpuprep run`, which repairs this before anything is loaded"};
  if (id == FindingId::library_already_loaded)
    return {"restart the process, and call gpuprep's setup() before any framework is imported"};
  Strings help;
  bool needs_install = false;
  for (const Fault* fault : faults) {
    const Library& library = *fault->library;
    const auto cures = cures_for(*fault, build);
    needs_install = needs_install || cures.empty();
    if (fault->kind == FaultKind::absent && !cures.empty() && help.empty()) {
      help.push_back(formatted("add {} to LD_LIBRARY_PATH",
                               faults.size() == 1 ? directory_of(cures[0]->file.path) : "their folders"));
    } else if (library.rule == "LD_PRELOAD") {
      add_once(help, formatted("take {} out of LD_PRELOAD", library.file->path));
    } else if (library.rule == "LD_LIBRARY_PATH" && (!cures.empty() || !build.native)) {
      add_once(help, formatted("take {} off LD_LIBRARY_PATH", directory_of(library.file->path)));
    }
  }
  if (id == FindingId::libstdcxx_too_old && (needs_install || help.empty())) {
    help.push_back(install_libstdcxx(report));
  } else if (needs_install || help.empty()) {
    help.push_back(install_libraries(report, build, needs_install ? lacking : Strings{faults[0]->library->soname}));
  }
  return help;
}

}  // namespace

Findings library_findings(const FrameworkReport& framework, const std::vector<Fault>& faults, const Report& report) {
  const Build& build = framework.build;
  std::map<FindingId, std::vector<const Fault*>> by_cause;
  Strings lacking;  // One command installs them all, whichever finding it is taken from.
  for (const Fault& fault : faults) {
    by_cause[cause_of(fault, build)].push_back(&fault);
    if (cures_for(fault, build).empty()) add_once(lacking, fault.library->soname);
  }
  Findings findings;
  for (const auto& [id, group] : by_cause) {
    Finding& finding = findings.emplace_back(Finding{id, Severity::warning, ""});
    Need lost = Need::optional;
    for (const Fault* fault : group) {
      lost = std::max(lost, fault->lost);
      add_once(finding.subjects, fault->library->soname);
    }
    if (lost > Need::optional) finding.severity = Severity::error;
    finding.message = library_headline(id, finding.subjects, build);
    finding.notes = absence_notes(group, build);
    append(finding.notes, presence_notes(group, build));
    if (lost == Need::feature)
      finding.notes.emplace_back("the GPU is listed all the same; the first operation that needs the library fails");
    finding.help = library_help(id, group, lacking, framework, report);
  }
  return findings;
}

}  // namespace gpuprep
