#include "report/exit_status.h"

namespace gpuprep {

bool says_could_not_tell(FindingId id) {
  return id == FindingId::not_checked || id == FindingId::interpreter_unusable || id == FindingId::no_framework;
}

int apply_exit_policy(const ExitPolicy& policy, Findings& findings) {
  for (Finding& finding : findings) finding.ignored = has(policy.ignore, finding.id);
  return exit_status(findings, policy.fail_on);
}

int exit_status(const Findings& findings, Severity fail_on) {
  bool could_not_tell = false;
  for (const Finding& finding : findings) {
    if (finding.ignored) continue;
    if (finding.severity == Severity::warning && says_could_not_tell(finding.id)) {
      could_not_tell = true;
    } else if (finding.severity >= fail_on) {
      return 1;
    }
  }
  return could_not_tell ? 3 : 0;
}

}  // namespace gpuprep
