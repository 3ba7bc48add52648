#pragma once

#include "base/result.h"
#include "base/text.h"

namespace gpuprep {

/// One of a project's files, as each command of a step is going to leave it.
struct ProjectEdit {
  std::string path;
  bool is_manifest = false;
  Strings texts{};  ///< The first is what it holds now.
};

/// A stand-alone copy of a project's manifest and lock file, among links to the rest of the project.
///
/// A step's commands are first run on the copy. That resolves them without a change to the project, and it shows
/// exactly what they will write there, so that their edit can later be told from the user's.
class ProjectCopy {
 public:
  /// The copy is made below the empty directory `scratch`. `environment` is the prefix, which gets no link.
  static Result<ProjectCopy> make(const std::string& manifest, const std::string& lock_name,
                                  const std::string& environment, const std::string& scratch);

  /// The command, with the copy in place of the project.
  Strings redirected(Strings command) const;
  /// Notes what the last command has made of the files.
  void note_edits();
  /// The files that the commands have changed.
  std::vector<ProjectEdit> edits() const;

 private:
  std::string project_;
  std::string copy_;
  std::vector<ProjectEdit> edits_;
};

}  // namespace gpuprep
