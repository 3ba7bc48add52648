#pragma once

#include <functional>
#include <map>

#include "model/package_change.h"
#include "python/distributions.h"

// The records in which installers say which files a distribution has, and which others it needs.
namespace gpuprep {

/// Gives the file that holds a path's content: the path itself, or its copy in a journal. Empty if there is none.
using Locate = std::function<std::string(const std::string&)>;
inline std::string in_place(const std::string& path) { return path; }

/// One thing that a distribution requires.
struct RecordedNeed {
  Requirement requirement;
  std::string build{};  ///< A pattern for a conda package's build.
  std::string extra{};  ///< The wheel's extra that it belongs to.
};

/// A distribution in an environment that a fix changes. Its record may have been moved into the journal.
struct InstalledRecord : Distribution {
  std::string list;  ///< Its `list_path`.

  /// The distribution whose `list_path` is `path`, if there can be one.
  static std::optional<InstalledRecord> with_list(const std::string& path);

  /// The version in the form that `PackageChange` uses.
  std::string release() const { return conda ? version + " " + build : version; }
  /// A title such as "numpy 2.0.0".
  std::string title() const { return name + " " + version; }
  bool is_same_distribution(const InstalledRecord& other) const { return name == other.name && conda == other.conda; }
  bool meets(const RecordedNeed& need) const;
  /// The absolute paths that it lists, with the list itself. Returns nothing if the list is missing or damaged.
  std::optional<Strings> files(const Locate& locate = in_place) const;
  std::vector<RecordedNeed> needs(const WheelPlatform& platform, const Locate& locate = in_place) const;
};

using InstalledRecords = std::vector<InstalledRecord>;

/// The records in each site, and in the `conda-meta` of its prefix. A `dist-info` directory counts even if it has no
/// `RECORD`.
InstalledRecords records_in(const Strings& sites);

/// An environment as it will be once some steps have been undone. With none, it is the environment as it is.
class EnvironmentView {
 public:
  /// Notes that `path` is going to get the content of `saved`, or to be removed if that is empty.
  void restore(const std::string& path, const std::string& saved) { locations_[path] = saved; }
  /// Lets the view serve as a `Locate`.
  std::string operator()(const std::string& path) const {
    const auto found = locations_.find(path);
    return found == locations_.end() ? path : found->second;
  }
  InstalledRecords records(const Strings& sites) const;

 private:
  std::map<std::string, std::string> locations_;
};

/// The files of a prefix in which pixi notes that the environment is up to date. No record lists them.
inline constexpr std::array pixi_notes{"/conda-meta/pixi", "/conda-meta/.pixi-environment-fingerprint"};
/// The directories of a prefix that wheels write into, beside their site, and those that conda's packages write into.
inline constexpr std::array wheel_directories{"/bin", "/etc", "/include", "/share"};
inline constexpr std::array conda_directories{"/bin", "/etc", "/include", "/share", "/lib", "/targets", "/nvvm"};
inline constexpr const char* conda_history = "/conda-meta/history";

/// The directory that holds a site's scripts and data: PREFIX for PREFIX/lib/python3.12/site-packages.
std::string prefix_of_site(const std::string& site);

}  // namespace gpuprep
