#pragma once

#include <functional>

#include "base/environment.h"
#include "base/result.h"

namespace gpuprep {

/// Unpacks archives into a private temporary directory, with the user's own `tar` and `unsquashfs`. The destructor
/// removes the directory.
class Unpacker {
 public:
  /// The directory is under `TMPDIR`, or else /var/tmp, which unlike /tmp is seldom in memory. With `handles_signals`,
  /// SIGINT, SIGTERM and SIGHUP kill the running tool and make the call fail, so that the directory is still removed.
  Unpacker(Environment environment, bool handles_signals);
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker();

  /// Creates an empty subdirectory, and returns its path.
  Result<std::string> directory(const std::string& name);
  /// This relies on GNU tar to stay inside `into`: it refuses a path that leads out, and creates symlinks that lead out
  /// only at the end.
  Result<void> untar(const std::string& archive, const std::string& into) const;
  Result<void> unsquash(const std::string& file, uint64_t offset, const std::string& into) const;
  /// Moves a layer's files over those below it, and applies its whiteouts. It follows no link.
  static Result<void> apply_layer(const std::string& layer, const std::string& root);

 private:
  /// Runs a tool, and kills it if the disk is about to fill up.
  Result<void> run(const Strings& command) const;

  Environment environment_;
  std::string path_;
  std::vector<void (*)(int)> handlers_;
};

}  // namespace gpuprep
