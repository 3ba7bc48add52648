#include "model/phrase.h"

#include <gtest/gtest.h>

namespace gpuprep {
namespace {

TEST(Phrase, TakesOneArgumentForEachNameInTheOrderOfItsFirstAppearance) {
  constexpr std::string_view pattern = "{counted} has {count} {count|GPU|GPUs}, says {counted}";
  constexpr Wording<argument_count(pattern)> wording{pattern};
  EXPECT_EQ(wording("JAX", 1).str(), "JAX has 1 GPU, says JAX");
  EXPECT_EQ(wording(Version{2, 1}, 0).str(), "2.1 has 0 GPUs, says 2.1");
}

TEST(Phrase, LeavesTheBracesInAnArgumentAlone) {
  EXPECT_EQ(Wording<2>{"{first} {second}"}("{second}", Phrase::quoted("${x}")).str(), "{second} ${x}");
}

}  // namespace
}  // namespace gpuprep
