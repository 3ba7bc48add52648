#pragma once

#include <string>
#include <string_view>

namespace gpuprep {

/// Removes a terminal's escape sequences, a chunk at a time.
class EscapeRemover {
 public:
  /// Valid until the next call.
  std::string_view feed(std::string_view bytes);

 private:
  enum class State { text, escape, sequence, charset };
  State state_ = State::text;
  std::string output_;
};

}  // namespace gpuprep
