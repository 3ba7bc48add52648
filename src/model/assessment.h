#pragma once

#include <set>

#include "model/component.h"
#include "model/finding.h"

namespace gpuprep {

/// What rules say of one component. No rule gives a verdict; `fold` in rules/verdict.h does, from this.
struct Assessment {
  Findings findings{};
  Effects effects{};  ///< Those whose cause is reported for the host or for another component, or is no fault.
  std::set<Point> evidence{};

  void add(const Assessment& more) {
    append(findings, more.findings);
    append(effects, more.effects);
    evidence.insert(more.evidence.begin(), more.evidence.end());
  }
  /// Those of the findings, and the others.
  Effects all_effects() const {
    Effects all = effects;
    for (const Finding& finding : findings) append(all, finding.effects);
    return all;
  }
};

enum class FaultKind {
  absent,
  unreadable,
  corrupt,
  refused,        ///< It asks for an executable stack.
  incompatible,   ///< A symbol or version is not there.
  mislinked,      ///< The file is another library, or another major version.
  other_toolkit,  ///< It has the right soname, and was built for another major version of the toolkit.
  too_old,
  mixed_release,  ///< It is of another release than the rest of its family.
  other_install,  ///< A trial failed with it, and the environment has a copy of its own.
};

/// What is wrong with one of a component's libraries.
struct Fault {
  const Library* library;
  FaultKind kind;
  Need lost;
  Phrase detail;  ///< A whole clause, which names the file.
  /// The files that pass every test that can be made without loading the rest, the best first.
  std::vector<const Candidate*> cures{};
  bool doubtful = false;  ///< It is worth a repair, and no alarm.
  /// The finding for a library that is too old and has no cure.
  FindingId too_old_id = FindingId::library_too_old;

  /// Whether the search found no file that it could open.
  bool is_unreached() const { return kind == FaultKind::absent || kind == FaultKind::unreadable; }
};

/// What becomes of a component that lacks something for which it has this need.
inline Effects effects_of(Need lost) {
  if (lost == Need::optional) return {};
  if (lost == Need::gpu) return {{Step::opening_libraries, Loss::gpu}};
  return {{lost == Need::start ? Step::importing : Step::computing, Loss::everything}};
}

}  // namespace gpuprep
