#include "model/finding.h"

#include <array>

namespace gpuprep {
namespace {

#define GPUPREP_SPELLING(name) std::string_view(#name),
constexpr std::array finding_spellings{GPUPREP_FINDING_IDS(GPUPREP_SPELLING)};
#undef GPUPREP_SPELLING

}  // namespace

std::vector<FindingId> all_finding_ids() {
  std::vector<FindingId> ids;
  for (size_t i = 0; i < finding_spellings.size(); ++i) ids.push_back(static_cast<FindingId>(i));
  return ids;
}

std::string name_of(FindingId id) { return replace_all(finding_spellings.at(static_cast<size_t>(id)), "_", "-"); }

std::optional<FindingId> finding_id_named(std::string_view name) {
  for (const FindingId id : all_finding_ids()) {
    if (name_of(id) == name) return id;
  }
  return std::nullopt;
}

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 3> names{"info", "warning", "error"};
  return names.at(static_cast<size_t>(severity));
}

bool has_error(const Findings& findings) {
  return std::any_of(findings.begin(), findings.end(), [](const Finding& f) { return f.severity == Severity::error; });
}

bool has_finding(const Findings& findings, FindingId id) {
  return std::any_of(findings.begin(), findings.end(), [id](const Finding& finding) { return finding.id == id; });
}

void sort_by_severity(Findings& findings) {
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.severity > b.severity; });
}

}  // namespace gpuprep
