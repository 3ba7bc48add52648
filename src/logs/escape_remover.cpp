#include "logs/escape_remover.h"

#include <algorithm>

namespace gpuprep {

std::string_view EscapeRemover::feed(std::string_view bytes) {
  constexpr char escape = '\x1b';
  output_.clear();
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (state_ == State::text) {
      const size_t end = std::min(bytes.find(escape, at), bytes.size());
      output_.append(bytes.substr(at, end - at));
      at = end;
      if (at < bytes.size()) state_ = State::escape;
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
