#pragma once

#include <map>
#include <set>

#include "base/json.h"
#include "fix/files.h"
#include "model/package_change.h"

// What the journal knows of one step. Every path here is absolute. docs/fix.md describes the stored form.
namespace gpuprep {

/// A file as it was before an installer ran.
struct SavedFile {
  std::string copy;  ///< A hard link or a copy in the journal. Empty if the file could not be saved.
  uint64_t size_bytes = 0;
  int64_t modified_nanoseconds = 0;
};

/// An environment before an installer ran. It is kept until the step's own changes have been picked out of it.
struct Snapshot {
  std::map<std::string, SavedFile> files;
  std::map<std::string, Ownership> directories;
  /// When the installer ended, in nanoseconds. Whatever is newer is someone else's work.
  int64_t ended_nanoseconds = 0;
  /// Whether a path that is not in `files` is known to have been absent. Otherwise it is taken to be unchanged.
  std::function<bool(const std::string&)> covers = [](const std::string&) { return true; };
  /// The lists of the records that are known to be the user's own installs.
  std::set<std::string> users_records{};
};

/// What a file is to its step. That decides what an undo does if the file has changed since.
enum class FileRole {
  installed,  ///< A distribution's record lists it. The undo is refused.
  cache,      ///< Bytecode, or an installer's note to itself. It is restored even so.
  generated,  ///< A lock file, conda's history, or a file of the fix itself. It is left as it is.
  manifest,   ///< A project's manifest. The step's own edit is taken out of it.
};
inline std::array<std::string_view, 4> names_of_values(FileRole /*role*/) {
  return {"installed", "cache", "generated", "manifest"};
}

/// One file that a step has written or removed.
struct FileChange {
  std::string path;
  FileRole role = FileRole::installed;
  std::string before{};   ///< Its saved copy. Empty if there was no such file.
  Strings after{};        ///< Patterns for the fingerprints that the step may have left it with.
  std::string written{};  ///< For a manifest: a copy of it with the step's edit.
  /// Format 1 kept no fingerprints. There a file that is no newer than this, in nanoseconds, is as the step left it.
  int64_t written_until = 0;
};

/// Something that an undo leaves as it is, although it differs from what was there before the step.
struct KeptItem {
  enum class Reason {
    changed_since,  ///< A file that someone has changed after the step.
    not_planned,    ///< A distribution that someone else installed or removed.
    not_listed,     ///< A file that appeared during a failed install, and that no record lists.
    not_saved,      ///< A file that the installer overwrote, and of which no copy is left.
  };
  Reason reason = Reason::changed_since;
  std::string what;  ///< A path, or a distribution's name.

  bool operator==(const KeptItem&) const = default;
};
inline std::array<std::string_view, 4> names_of_values(KeptItem::Reason /*reason*/) {
  return {"changed-since", "not-planned", "not-listed", "not-saved"};
}

struct JournalStep {
  std::string directory;
  std::string root;     ///< The directory that holds the journal. Stored paths are relative to it.
  Strings commands{};   ///< These are shown to the user, and never run.
  Strings sites{};      ///< The installer writes into these. A step that only repairs paths has none.
  Strings downloads{};  ///< The directories that the step's commands fill with wheels, and then remove.
  /// What is planned while there is a `snapshot`, and afterwards what was really done.
  PackageChanges packages{};
  std::optional<Snapshot> snapshot{};
  std::vector<FileChange> files{};
  /// Each directory that holds one of `files`, as it was before. It has no value if the step made it.
  std::map<std::string, std::optional<Ownership>> directories{};
  Strings records{};       ///< The lists of the records that were there before the step, or that it added.
  Strings half_written{};  ///< Files of a distribution that the installer did not finish, which no record lists yet.
  std::vector<KeptItem> kept{};
};

/// Reads the step in a directory of the journal in `root`, of either format. `file` is the name of its file there.
Result<JournalStep> read_step(const std::string& root, const std::string& directory, const std::string& file);
std::string step_text(const JournalStep& step);

/// JSON holds only text, and a path may be any bytes, so "%" and the bytes above 127 are stored as "%XX".
/// `percent_decoded` gives the path back.
std::string escaped_path(std::string_view path);

/// Fills in a step from a file of format 1, which saved whole trees and did not record who changed what in them.
/// `file` is that file's name. It throws the errors of the JSON library and of the file system.
JournalStep read_step_format_1(const SavedJson& stored, JournalStep step, const std::string& file);

}  // namespace gpuprep
