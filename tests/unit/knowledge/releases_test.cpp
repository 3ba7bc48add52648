#include "knowledge/releases.h"

#include <gmock/gmock.h>

#include "memory_filesystem.h"
#include "python/requirement.h"

namespace gpuprep {
namespace {

Result<ReleaseTables> site_tables(const std::string& name, const std::string& text) {
  MemoryFilesystem files;
  files.put("/data/" + name, {.content = text});
  return KnowledgeFiles::find(files, Environment({"GPUPREP_KNOWLEDGE=/data"})).and_then(ReleaseTables::read);
}

TEST(Releases, EveryBuiltInTableIsSoundAndInOrder) {
  const std::vector<KnowledgeFile> files = KnowledgeFiles().under("releases/");
  ASSERT_GT(files.size(), 20U);
  for (const KnowledgeFile& file : files) {
    const auto tables = site_tables("releases/a.toml", file.text);
    ASSERT_TRUE(tables) << tables.error().message;
    WheelVersion last;
    for (const Release& release : tables->of("a").releases) {
      const WheelVersion version = WheelVersion::parse(release.version).value();
      EXPECT_TRUE(std::is_lteq(std::exchange(last, version).compare(version))) << file.name << release.version;
      EXPECT_TRUE(Requirement::parse("python" + release.python)) << file.name << release.python;
      for (const std::string& text : release.requirements) EXPECT_TRUE(Requirement::parse(text)) << text;
    }
  }
}

TEST(Releases, ASitesBadRowIsNamed) {
  const auto tables =
      site_tables("releases/a.toml", "generated = 'x'\nsource = 's'\nreleases = [{ version = '1', cuda = 'x' }]");
  EXPECT_THAT(tables.error().message, testing::StartsWith("/data/releases/a.toml:3: `cuda`"));
}

}  // namespace
}  // namespace gpuprep
