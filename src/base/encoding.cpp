#include "base/encoding.h"

#include <locale>
#include <utility>

#include "base/text.h"

namespace gpuprep {

std::string_view TextDecoder::feed(std::string_view bytes) {
  if (encoding_ == Encoding::utf8 && !contains(bytes, {"\0", 1})) return bytes;
  pending_ += bytes;
  text_.clear();
  if (encoding_ == Encoding::undecided) read_byte_order_mark();
  if (encoding_ == Encoding::utf8) {
    text_.swap(pending_);
  } else if (encoding_ != Encoding::undecided) {
    convert_utf16();
  }
  if (std::erase(text_, '\0') > 0) is_lossless_ = false;
  return text_;
}

void TextDecoder::read_byte_order_mark() {
  constexpr std::pair<std::string_view, Encoding> marks[] = {
      {utf8_byte_order_mark, Encoding::utf8}, {"\xff\xfe", Encoding::utf16_little}, {"\xfe\xff", Encoding::utf16_big}};
  for (const auto& [mark, encoding] : marks) {
    if (pending_.starts_with(mark)) {
      pending_.erase(0, mark.size());
      encoding_ = encoding;
      return;
    }
    if (mark.starts_with(pending_)) return;  // The rest of the mark may be in the next chunk.
  }
  encoding_ = Encoding::utf8;
}

void TextDecoder::convert_utf16() {
  const size_t high = encoding_ == Encoding::utf16_big ? 0 : 1;
  const auto byte = [&](size_t index) -> unsigned { return static_cast<unsigned char>(pending_[index]); };
  std::u16string units(pending_.size() / 2, u'\0');
  for (size_t i = 0; i < units.size(); ++i)
    units[i] = static_cast<char16_t>(byte(2 * i + high) << 8U | byte(2 * i + 1 - high));

  // This converter is linked in with the C++ runtime. glibc's iconv would load a module, which slim images leave out.
  using Converter = std::codecvt<char16_t, char8_t, std::mbstate_t>;
  const auto& converter = std::use_facet<Converter>(std::locale::classic());
  std::u8string converted(units.size() * 3, u8'\0');
  const char16_t* from = units.data();
  char8_t* to = converted.data();
  std::mbstate_t state{};
  while (converter.out(state, from, units.data() + units.size(), from, to, converted.data() + converted.size(), to) ==
         Converter::error) {
    units[static_cast<size_t>(from - units.data())] = u'\uFFFD';  // It was half of a surrogate pair.
    is_lossless_ = false;
  }
  text_.assign(converted.data(), to);
  pending_.erase(0, 2 * static_cast<size_t>(from - units.data()));
}

Result<std::string> as_utf8(std::string_view bytes) {
  TextDecoder decoder;
  std::string text(decoder.feed(bytes));
  if (!decoder.is_lossless()) return fail_as(EILSEQ, "it is not text");
  return text;
}

}  // namespace gpuprep
