#include "logs/escape_remover.h"

#include <algorithm>

namespace gpuprep {

std::string_view EscapeRemover::feed(std::string_view bytes) {
  constexpr char escape = '\x1b';
  constexpr std::string_view spelling = "\\u001b";
  output_.clear();
  size_t next_escape = bytes.find(escape);
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (state_ == State::spelled && bytes[at] != spelling[spelled_] &&
        (spelling[spelled_] != 'b' || bytes[at] != 'B')) {
      output_.append(spelling.substr(0, spelled_));
      state_ = State::text;
    }
    if (state_ == State::text) {
      if (next_escape < at) next_escape = bytes.find(escape, at);
      const std::string_view plain = bytes.substr(0, next_escape);
      const size_t end = std::min(plain.find('\\', at), plain.size());
      output_.append(bytes.substr(at, end - at));
      at = end;
      spelled_ = 1;
      if (at < bytes.size()) state_ = bytes[at] == escape ? State::escape : State::spelled;
    } else if (state_ == State::spelled) {
      if (++spelled_ == spelling.size()) state_ = State::escape;
    } else if (const char c = bytes[at]; c == escape) {
      state_ = State::escape;
    } else if (c == '\n') {
      output_ += c;
      state_ = State::text;
    } else if (state_ == State::escape) {
      state_ = c == '[' ? State::sequence : c == '(' ? State::charset : State::text;
    } else if (state_ == State::charset || c < '0' || c > '?') {
      state_ = State::text;
    }
  }
  return output_;
}

}  // namespace gpuprep
