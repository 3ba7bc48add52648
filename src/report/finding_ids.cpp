#include "report/finding_ids.h"

namespace gpuprep {
namespace {

/// Returns the ids that start with the same letters as `text`. This catches a typo in an id of one word, such as
/// "migg".
Strings finding_ids_starting_like(std::string_view text) {
  constexpr size_t prefix_length = 3;
  const std::string prefix = lower(text.substr(0, prefix_length));
  Strings found;
  for (const FindingId id : all_finding_ids()) {
    if (name_of(id).starts_with(prefix)) found.push_back(name_of(id));
  }
  return found;
}

}  // namespace

Result<std::vector<FindingId>> parse_finding_ids(std::string_view text) {
  std::vector<FindingId> ids;
  for (const std::string& entry : split(text, ",")) {
    const std::string_view name = trim(entry);
    if (name.empty()) return fail("a finding's id is empty");
    if (const auto id = finding_id_named(name)) {
      ids.push_back(*id);
      continue;
    }
    Strings similar = similar_finding_ids(name);
    if (similar.empty()) similar = finding_ids_starting_like(name);
    if (similar.empty()) return fail("`{}` is not a finding's id, which a report shows in square brackets", name);
    return fail("`{}` is not a finding's id; similar ids: {}", name, listing(similar));
  }
  return ids;
}

Strings similar_finding_ids(std::string_view text) {
  const Strings given = words(lower(text), "-_");
  Strings similar;
  for (const FindingId id : all_finding_ids()) {
    const Strings parts = words(name_of(id), "-");
    const auto shared = std::count_if(given.begin(), given.end(), [&](const auto& word) { return has(parts, word); });
    if (shared > 0 && static_cast<size_t>(shared) + 1 >= given.size()) similar.push_back(name_of(id));
  }
  return similar;
}

}  // namespace gpuprep
