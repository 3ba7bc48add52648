#include "fix/manifest_edit.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace gpuprep {
namespace {

const std::string one_line = "[project]\ndependencies = [\"a\", \"gpu\"]\n";
const std::string spread = "[project]\ndependencies = [\n    \"a\",\n    \"gpu==2\",\n]\n";

TEST(ManifestEdit, RestoresTheVeryBytesIfNothingElseHasChanged) {
  EXPECT_EQ(without_edit(spread, one_line, spread), one_line);
  EXPECT_EQ(without_edit(one_line, one_line, spread), one_line);
}

TEST(ManifestEdit, KeepsEditsElsewhereWithTheirComments) {
  const std::string mine = "\n[tool.ruff]  # Mine.\nline-length = 100\n";
  EXPECT_EQ(without_edit("# Top.\n" + spread + mine, one_line, spread), "# Top.\n" + one_line + mine);
}

TEST(ManifestEdit, PassesOverAnEditThatWasNeverMade) {
  EXPECT_EQ(without_edit(one_line + "name = 'x'\n", one_line, spread), one_line + "name = 'x'\n");
}

TEST(ManifestEdit, KeepsALaterItemOfTheSameArray) {
  EXPECT_EQ(without_edit(replace_all(spread, "\"a\",\n", "\"a\",\n    \"b\",  # Mine.\n"), one_line, spread),
            "[project]\ndependencies = [\n    \"a\",\n    \"b\",  # Mine.\n    \"gpu\",\n]\n");
}

TEST(ManifestEdit, KeepsALaterItemOfAnArrayOnOneLine) {
  const std::string after = replace_all(one_line, "gpu", "gpu==2");
  EXPECT_EQ(without_edit(replace_all(after, "\"]", "\", \"z\"]"), one_line, after),
            "[project]\ndependencies = [\n    \"a\",\n    \"gpu\",\n    \"z\",\n]\n");
}

TEST(ManifestEdit, KeepsALaterItemOfAnArrayThatHadNoFinalComma) {
  const auto array = [](const std::string& items) { return "needs = [\n" + items + "]\n"; };
  EXPECT_EQ(
      without_edit(array("  'gpu==2',\n  'p',\n  'z',\n"), array("  'gpu',\n  'p'\n"), array("  'gpu==2',\n  'p',\n")),
      array("  'gpu',\n  'p',\n  'z',\n"));
  EXPECT_EQ(without_edit(array("  'gpu==2',\n  'z',\n"), array("  'gpu'  # Mine.\n"), array("  'gpu==2',\n")),
            array("  'gpu',  # Mine.\n  'z',\n"));
}

TEST(ManifestEdit, KeepsWindowsLineEndings) {
  const auto windows = [](const std::string& text) { return replace_all(text, "\n", "\r\n"); };
  EXPECT_EQ(without_edit(windows(spread + "x = 'y'\n"), windows(one_line), windows(spread)),
            windows(one_line + "x = 'y'\n"));
  EXPECT_EQ(without_edit(spread + "x = 'y'\n", windows(one_line), spread), windows(one_line) + "x = 'y'\n");
}

TEST(ManifestEdit, KeepsATableThatTheUserHasAddedTo) {
  const std::string after = one_line + "[sources]\ngpu = 'index'\n";
  EXPECT_EQ(without_edit(after + "mine = 'path'\n", one_line, after), one_line + "[sources]\nmine = 'path'\n");
}

TEST(ManifestEdit, RefusesWhereTheSameValueWasChangedAgain) {
  EXPECT_EQ(without_edit(replace_all(spread, "==2", "==3"), one_line, spread), std::nullopt);
}

TEST(ManifestEdit, RefusesToTakeAnEditedTableApart) {
  const std::string after = one_line + "[index]\nname = 'cu'\nurl = 'there'\n";
  EXPECT_EQ(without_edit(replace_all(after, "there", "mirror"), one_line, after), std::nullopt);
}

TEST(ManifestEdit, RefusesAFileThatIsNoLongerToml) {
  EXPECT_EQ(without_edit(spread + "<<<<<<< HEAD\n", one_line, spread), std::nullopt);
}

}  // namespace
}  // namespace gpuprep
