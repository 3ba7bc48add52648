#include "model/report.h"

namespace gpuprep {

std::string_view name_of(Basis basis) {
  return std::array<std::string_view, 3>{"tested", "untested", "trial"}.at(static_cast<size_t>(basis));
}

const Library* FrameworkReport::library(std::string_view stem) const {
  const auto found = std::find_if(libraries.begin(), libraries.end(),
                                  [&](const Library& library) { return library.soname.stem() == stem; });
  return found == libraries.end() ? nullptr : &*found;
}

int Report::exit_status() const {
  if (has_error(findings)) return 1;
  const bool unsure = std::any_of(findings.begin(), findings.end(), [](const Finding& finding) {
    return finding.severity == Severity::warning &&
           (finding.id == FindingId::not_checked || finding.id == FindingId::interpreter_unusable);
  });
  return unsure ? 3 : 0;
}

}  // namespace gpuprep
