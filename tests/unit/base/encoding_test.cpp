#include "base/encoding.h"

#include <gtest/gtest.h>

namespace gpuprep {
namespace {

using std::string_view_literals::operator""sv;  // NOLINT(misc-unused-using-decls)

std::string decoded_in_chunks(std::string_view bytes, size_t chunk_bytes) {
  TextDecoder decoder;
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += chunk_bytes) text += decoder.feed(bytes.substr(at, chunk_bytes));
  return text;
}

TEST(TextDecoder, GivesTheSameUtf8HoweverTheInputIsEncodedOrCut) {
  // In UTF-16, U+4E0A has the byte of a newline, and U+1F600 is a surrogate pair.
  const std::string text = "x\u4e0a\U0001F600\n";
  const std::string marked = std::string(utf8_byte_order_mark) + text;
  for (const std::string_view bytes :
       {std::string_view(text), std::string_view(marked), "\xff\xfex\0\x0a\x4e\x3d\xd8\0\xde\n\0"sv,
        "\xfe\xff\0x\x4e\x0a\xd8\x3d\xde\0\0\n"sv}) {
    EXPECT_EQ(as_utf8(bytes).value(), text);
    for (size_t size = 1; size < bytes.size(); ++size) EXPECT_EQ(decoded_in_chunks(bytes, size), text) << size;
  }
}

TEST(TextDecoder, GoesOnPastWhatIsNotText) {
  EXPECT_EQ(decoded_in_chunks("x\0\0\0y"sv, 2), "xy");
  EXPECT_EQ(decoded_in_chunks("\xff\xfe\x3d\xd8x\0\0\xdey\0"sv, 3), "\ufffdx\ufffdy");
}

TEST(AsUtf8, RefusesWhatIsNotText) {
  for (const std::string_view bytes : {"x\0y"sv, "\xff\xfex\0y"sv, "\xff\xfe\x3d\xd8"sv, "\xff\xfe\0\xdex\0"sv})
    EXPECT_EQ(as_utf8(bytes).error().system_code, EILSEQ);
}

}  // namespace
}  // namespace gpuprep
