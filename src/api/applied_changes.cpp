#include "api/applied_changes.h"

#include <cstdlib>

namespace gpuprep {
namespace {

/// The oldest first. There is one for the process, as there is one environment, and it is as unsafe beside threads.
std::vector<std::shared_ptr<AppliedChanges>>& standing_changes() {
  static std::vector<std::shared_ptr<AppliedChanges>> standing;
  return standing;
}

Result<void> set_own_variable(const std::string& name, const std::optional<std::string>& value) {
  if ((value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str())) != 0) return fail_system("set", name);
  return {};
}

}  // namespace

Result<void> apply_changes(const VariableChanges& changes, std::shared_ptr<AppliedChanges>& applied) {
  if (!applied || applied->given_up) {
    applied = standing_changes().emplace_back(
        std::make_shared<AppliedChanges>(AppliedChanges{changes, Environment::current()}));
  }
  for (const VariableChange& change : changes) {
    if (auto done = set_own_variable(change.name, change.value); !done) return done;
  }
  return {};
}

void give_up_changes(AppliedChanges& applied) {
  applied.given_up = true;
  for (auto& standing = standing_changes(); !standing.empty() && standing.back()->given_up; standing.pop_back()) {
    const Environment now = Environment::current();
    for (const VariableChange& change : standing.back()->changes) {
      if (now.get(change.name) == change.value)
        static_cast<void>(set_own_variable(change.name, standing.back()->before.get(change.name)));
    }
  }
}

}  // namespace gpuprep
