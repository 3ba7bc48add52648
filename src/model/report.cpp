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

std::vector<const FrameworkReport*> Report::all() const {
  const std::vector<FrameworkReport*> both = const_cast<Report*>(this)->all();
  return {both.begin(), both.end()};
}

std::vector<FrameworkReport*> Report::all() {
  std::vector<FrameworkReport*> both;
  for (auto* group : {&frameworks, &packages}) {
    for (FrameworkReport& one : *group) both.push_back(&one);
  }
  return both;
}

std::vector<const FrameworkReport*> Report::engines() const {
  std::vector<const FrameworkReport*> found = all();
  std::erase_if(found, [](const FrameworkReport* one) { return one->build.is_package() && !one->build.standalone; });
  return found;
}

const FrameworkReport* Report::parent_of(const Build& package) const {
  for (const FrameworkReport& framework : frameworks) {
    if (package.parent && framework.build.data == package.parent->data && !framework.build.native) return &framework;
  }
  return nullptr;
}

const FrameworkReport* Report::named(const std::string& name) const {
  for (const FrameworkReport* one : all()) {
    if (one->build.name == name) return one;
  }
  return nullptr;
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
