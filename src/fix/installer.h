#pragma once

#include "base/environment.h"
#include "base/result.h"
#include "model/component.h"
#include "model/package_change.h"

namespace gpuprep {

/// Runs a command with no input, and its output on this process's standard error. It inherits the `descriptors`.
/// Ctrl-C ends the command alone, so that the caller can put things back.
Result<void> run_installer(const Strings& command, const Environment& environment,
                           const std::vector<int>& descriptors = {});

/// Adds the variables that make installers ask no questions and keep to this environment. For root, they also keep
/// the installers out of the caches of the user whose HOME was inherited, as under `sudo -E`.
Environment installer_variables(Environment environment, const Python& python);

/// Writes a constraints file in `scratch`, and adds the variables that hold pip and `uv pip` to its versions.
Result<Environment> held_to_plan(Environment environment, const PackageChanges& plan, const std::string& scratch);

/// A private directory for temporary files, which is removed with all that it holds.
class ScratchDirectory {
 public:
  static Result<ScratchDirectory> make(const Environment& environment);
  ScratchDirectory(ScratchDirectory&& other) noexcept : path_(std::exchange(other.path_, "")) {}
  ScratchDirectory& operator=(ScratchDirectory&&) = delete;
  ~ScratchDirectory();

  /// It is a real path, with no blank in it.
  const std::string& path() const { return path_; }

 private:
  explicit ScratchDirectory(std::string path) : path_(std::move(path)) {}
  std::string path_;
};

}  // namespace gpuprep
