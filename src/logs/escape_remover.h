#pragma once

#include <string>
#include <string_view>

namespace gpuprep {

/// Removes a terminal's escape sequences, also where JSON has spelled ESC as `\u001b`, a chunk at a time.
class EscapeRemover {
 public:
  /// Returns the text without its escape sequences. The result is valid until the next call.
  std::string_view feed(std::string_view bytes);

 private:
  enum class State { text, spelled, escape, sequence, charset };
  State state_ = State::text;
  size_t spelled_ = 0;  ///< How much of `\u001b` has been seen, and held back.
  std::string output_;
};

}  // namespace gpuprep
