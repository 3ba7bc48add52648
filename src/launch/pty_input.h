#pragma once

#include <termios.h>

#include <optional>

#include "base/descriptor.h"
#include "base/units.h"

namespace gpuprep {

/// Serves programs that take the pseudo-terminal, which only carries output, for the user's terminal.
///
/// curses sets its modes there and reads standard input, so the real terminal must follow those modes. `less`, which
/// Python's `help()` starts, opens it by name and reads its keys from it, so they must be passed on.
class PtyInput {
 public:
  static constexpr Milliseconds tick{20};

  /// `master` is that of the pseudo-terminal; the real terminal is standard error.
  explicit PtyInput(const Descriptor& master);
  PtyInput(const PtyInput&) = delete;
  PtyInput& operator=(const PtyInput&) = delete;
  ~PtyInput() { release(); }

  /// Call it after any output, and every `tick` while `busy`.
  void follow();
  bool busy() const { return taken_; }
  /// To be watched for keys, or -1.
  int descriptor() const { return usual_modes_ ? keys_.get() : -1; }
  void pass_keys();
  /// Gives the real terminal its own modes again.
  void release();

 private:
  const Descriptor& master_;
  Descriptor keys_;                     ///< The real terminal, while keys are passed on.
  bool usable_ = false;                 ///< There is a terminal, and it was in canonical mode at the start.
  bool taken_ = false;                  ///< A program has left the pseudo-terminal's canonical mode.
  std::optional<termios> usual_modes_;  ///< The real terminal's, while they are changed.
  Clock::time_point pause_until_;
};

}  // namespace gpuprep
