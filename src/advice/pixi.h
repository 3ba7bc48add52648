#pragma once

#include "advice/manifest.h"

namespace gpuprep {

/// One environment of a pixi workspace, and the commands that change what it holds.
class PixiEnvironment {
 public:
  /// The filesystem must outlive it.
  PixiEnvironment(const PackageManager& manager, const std::string& cpu, const Filesystem& files);

  /// The `pixi add` that writes the requirements where they reach this environment.
  Remedy::Install add(const Strings& requirements) const;
  /// The command that tells pixi that the machine can run CUDA `major`. There is none if the manifest already declares
  /// a version from `major` up to the driver's.
  Remedies declare_cuda(int major, const std::optional<Version>& driver_cuda, const Strings& requirements) const;
  /// The command that installs what the edits have locked. There is none in a workspace with one environment, since
  /// `pixi add` installs that itself.
  Remedies install_edits() const;

 private:
  /// The value under these keys of a feature. The default feature has the empty name.
  const SavedJson& at(const std::string& feature, Strings keys) const;
  Strings features_of(const std::string& environment) const;
  bool has_default_feature() const;
  bool declares(const std::string& feature, Strings table, const std::string& requirement) const;
  std::string feature_for(const Strings& requirements) const;
  const SavedJson& platform() const;

  PackageManager manager_;
  const Filesystem& files_;
  Manifest manifest_;
  std::string name_;
  std::string subdir_;
};

}  // namespace gpuprep
