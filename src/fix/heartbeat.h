#pragma once

#include <sys/types.h>

#include "base/descriptor.h"

namespace gpuprep {

/// Records until when a step's installer was alive, even if gpuprep is killed first. An undo weeks later needs that to
/// tell the installer's work from the user's, who may have installed the very same release by then.
///
/// A small process in a process group of its own touches a file in the step's directory, and renames the file once
/// gpuprep and the installer have both gone.
class Heartbeat {
 public:
  static Result<Heartbeat> start(const std::string& step_directory);
  Heartbeat(Heartbeat&&) = default;
  Heartbeat& operator=(Heartbeat&&) = delete;
  /// Marks the end.
  ~Heartbeat();

  /// The installer is to inherit this descriptor.
  int lifeline() const { return lifeline_.get(); }

  /// When the installer ended, in nanoseconds by the file system's clock. It is 0 if no installer was started.
  static int64_t end_of_installer(const std::string& step_directory);
  static void remove_marks(const std::string& step_directory);

 private:
  Heartbeat(std::string directory, Descriptor lifeline, pid_t pid)
      : directory_(std::move(directory)), lifeline_(std::move(lifeline)), pid_(pid) {}

  std::string directory_;
  Descriptor lifeline_;
  pid_t pid_;
};

}  // namespace gpuprep
