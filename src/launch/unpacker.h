#pragma once

#include <functional>

#include "base/environment.h"
#include "base/result.h"

namespace gpuprep {

/// A private directory, and the user's own tools to fill it. It is removed when this is dropped.
class Unpacker {
 public:
  /// It is under `TMPDIR`, or else /var/tmp, which unlike /tmp is seldom in memory.
  /// With `handles_signals`, a signal to end ends the tool instead, so that the caller fails and nothing is left
  /// behind.
  Unpacker(Environment environment, bool handles_signals);
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker();

  /// A new, empty directory.
  Result<std::string> directory(const std::string& name);
  /// GNU tar refuses a path that leads out, and makes links that do only at the end.
  Result<void> untar(const std::string& archive, const std::string& into) const;
  Result<void> unsquash(const std::string& file, uint64_t offset, const std::string& into) const;
  /// Moves a layer's files over those below it, and applies its whiteouts. It follows no link.
  static Result<void> apply_layer(const std::string& layer, const std::string& root);

 private:
  /// It ends the tool before that has filled the disk.
  Result<void> run(const Strings& command) const;

  Environment environment_;
  std::string path_;
  std::vector<void (*)(int)> handlers_;
};

}  // namespace gpuprep
