#include "base/sha256.h"

#include <gtest/gtest.h>

#include <string>

namespace gpuprep {
namespace {

std::string hex_digest(const std::string& message) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : sha256(message)) text += {digits[byte / 16], digits[byte % 16]};
  return text;
}

// The digests are those of Python's hashlib. The lengths lie on both sides of the padding's limits.
TEST(Sha256, AgreesWithAnotherImplementation) {
  EXPECT_EQ(hex_digest(""), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(hex_digest(std::string(55, '\xe9')), "4360c08f65b8587805be341bb5578175f084778be8516ca7d454bb777c392817");
  EXPECT_EQ(hex_digest(std::string(56, '\xe9')), "122c3722de62b26d87b9c9052858242407aa9bf046f765b4f068b91aac77810d");
  EXPECT_EQ(hex_digest(std::string(64, '\xe9')), "c474a957abb73dee49898fdd83f1c6bbee90ea6044f30087a106653afd613297");
  EXPECT_EQ(hex_digest(std::string(200, '\xe9')), "c9e875a5e4baebf73db63eb8167eb0e13573b3c2a25a9eff6b1c165d507fda6e");
}

}  // namespace
}  // namespace gpuprep
