#pragma once

#include "model/finding.h"

// The doctor's exit status, and a site's policy for it. The policy never changes a verdict or a severity.
namespace gpuprep {

/// The values of `--ignore` and `--fail-on`.
struct ExitPolicy {
  std::vector<FindingId> ignore{};
  Severity fail_on = Severity::error;  ///< Findings of this severity or worse give status 1.
};

/// Whether a warning with this id means that gpuprep could not tell, and not that something is wrong.
bool says_could_not_tell(FindingId id);

/// Sets `ignored` on each finding that the policy names, and returns the exit status of the findings.
int apply_exit_policy(const ExitPolicy& policy, Findings& findings);

/// Returns 1 if a finding is at least as severe as `fail_on`, otherwise 3 if a warning says that gpuprep could not
/// tell, and otherwise 0. Ignored findings do not count. A warning that only says "could not tell" never gives 1.
int exit_status(const Findings& findings, Severity fail_on = Severity::error);

}  // namespace gpuprep
