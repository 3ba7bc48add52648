#include "base/encoding.h"

#include <iconv.h>

namespace gpuprep {

Result<std::string> as_utf8(const std::string& bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) return bytes.substr(3);
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff"))
    return bytes.find('\0') == std::string::npos ? Result<std::string>(bytes) : fail_as(EILSEQ, "it is not text");
  std::string text(bytes.size() * 2, '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  size_t left = bytes.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  const bool whole = iconv(converter, &from, &left, &to, &room) != SIZE_MAX;
  if (errno != EBADF || whole) iconv_close(converter);
  text.resize(text.size() - room);
  return whole ? Result<std::string>(text) : fail_as(EILSEQ, "it is not text");
}

}  // namespace gpuprep
