#include "knowledge/pages.h"

#include <gtest/gtest.h>

namespace gpuprep {
namespace {

TEST(Pages, EveryFindingHasAWellFormedPage) {
  const auto pages = read_pages(KnowledgeFiles());
  ASSERT_TRUE(pages) << pages.error().message;
  for (const FindingId id : all_finding_ids()) {
    SCOPED_TRACE(name_of(id));
    const Page& page = pages->at(id);
    EXPECT_FALSE(page.headline.empty() || page.headline.ends_with('.'));
    EXPECT_TRUE(page.explanation.ends_with('.'));
    ASSERT_FALSE(page.steps.empty());
    for (const std::string_view step : page.steps) EXPECT_EQ(std::count(step.begin(), step.end(), '`') % 2, 0);
  }
}

}  // namespace
}  // namespace gpuprep
