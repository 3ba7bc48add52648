#include "knowledge/pages.h"

#include "knowledge/row.h"

namespace gpuprep {
namespace {

void read_page(Row& row, Pages& pages) {
  const std::string name = row.text("id");
  const auto id = finding_id_named(name);
  if (!id) row.reject("id", formatted("`{}` is not the id of a finding", name));
  Page page{row.text("headline"), row.text("explanation"), row.texts("steps")};
  if (page.headline.ends_with('.') || contains(page.headline, "\n")) {
    row.reject("headline", "it must be one line, with no full stop");
  }
  if (page.steps.empty()) row.reject("steps", "it is required");
  for (const std::string& step : page.steps) {
    if (std::count(step.begin(), step.end(), '`') % 2 != 0) row.reject("steps", "a backtick is not closed");
  }
  if (id) pages[*id] = std::move(page);
}

}  // namespace

Result<Pages> read_pages(const KnowledgeFiles& files) {
  Pages pages;
  const auto read_file = [&](Row& file) {
    file.each("page", [&](Row& row) { read_page(row, pages); });
    // The built-in file comes first, so a site's file need not be complete.
    for (const FindingId id : all_finding_ids()) {
      if (!pages.contains(id)) file.reject("page", formatted("there is none for `{}`", name_of(id)));
    }
  };
  return read_rows(files.under("findings.toml"), read_file).map([&] { return std::move(pages); });
}

}  // namespace gpuprep
