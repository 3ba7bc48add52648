#include "fix/snapshot.h"

#include <unistd.h>

#include "fix/records.h"
#include "fs/real.h"

namespace gpuprep {
namespace {

constexpr const char* saved_name = "/saved";
constexpr const char* spare_name = "/spare";

enum class Saving { link_if_possible, link_or_copy, copy };

class SnapshotTaker {
 public:
  explicit SnapshotTaker(SavedCopies& copies) : copies_(copies) {}

  void add_listed(const std::string& path, Saving saving) {
    const auto status = entry_status(path);
    if (!status || S_ISDIR(status->st_mode)) return;
    add_file(path, *status, saving);
    for (std::string parent = paths::parent(path); add_directory(parent);) parent = paths::parent(parent);
  }

  void add_tree(const std::string& directory) {
    if (!add_directory(directory) && !snapshot.directories.contains(directory)) return;
    walk_below(directory, [&](const std::string& path, const struct stat& status) {
      if (S_ISDIR(status.st_mode)) {
        snapshot.directories.emplace(path, Ownership::of(status));
      } else {
        add_file(path, status, Saving::link_if_possible);
      }
    });
  }

  /// Returns whether it is a directory that was not yet known.
  bool add_directory(const std::string& path) {
    if (snapshot.directories.contains(path) || !real_filesystem().is_directory(path)) return false;
    snapshot.directories.emplace(path, Ownership::of_directory(path));
    return true;
  }

  Snapshot snapshot;

 private:
  void add_file(const std::string& path, const struct stat& status, Saving saving) {
    if (!(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) || snapshot.files.contains(path)) return;
    std::string copy = saving == Saving::link_if_possible ? copies_.next_spare_name() : copies_.next_name();
    if (saving == Saving::copy || link(path.c_str(), copy.c_str()) != 0) {
      if (saving == Saving::link_if_possible && (errno == ENOSPC || errno == EDQUOT))
        throw disk::filesystem_error("", copy, {errno, std::generic_category()});
      if (saving == Saving::link_if_possible) copy.clear();
      if (!copy.empty()) copy_entry(path, copy);
    }
    snapshot.files[path] = {copy, static_cast<uint64_t>(status.st_size), modified_at(status)};
  }

  SavedCopies& copies_;
};

}  // namespace

SavedCopies::SavedCopies(const std::string& step_directory, const Ownership& environment)
    : saved_(step_directory + saved_name), spare_(step_directory + spare_name) {
  Ownership writers = environment;
  writers.mode &= (environment.mode & S_IWGRP) != 0 ? S_ISGID | S_IRWXU | S_IRWXG : S_IRWXU;
  for (const std::string& directory : {saved_, spare_}) {
    disk::create_directory(directory);
    disk::permissions(directory, disk::perms::owner_all);
    writers.extend_to(directory);
  }
}

void SavedCopies::keep_needed(JournalStep& step) {
  for (FileChange& change : step.files) {
    if (paths::parent(change.before) != step.directory + spare_name) continue;
    const std::string lasting = formatted("{}{}/{}", step.directory, saved_name, paths::name(change.before));
    restore_entry(std::exchange(change.before, lasting), lasting);
  }
}

void SavedCopies::drop_unneeded(const JournalStep& step) {
  disk::remove_all(step.directory + spare_name);
  std::set<std::string> needed;
  for (const FileChange& change : step.files) needed.insert({change.before, change.written});
  const std::string directory = step.directory + saved_name;
  for (const std::string& name : real_filesystem().names_in(directory)) {
    if (!needed.contains(directory + "/" + name)) disk::remove(directory + "/" + name);
  }
}

Snapshot take_snapshot(const Strings& sites, const PackageChanges& planned, const Strings& overwritten,
                       SavedCopies& copies) {
  const auto saving_of = [&](const InstalledRecord& record) {
    if (!record.conda && has(overwritten, record.name)) return Saving::copy;
    return change_of(planned, record.name, record.conda) != nullptr ? Saving::link_or_copy : Saving::link_if_possible;
  };
  // A file that two distributions share is saved in the surer way.
  InstalledRecords records = records_in(sites);
  std::stable_sort(records.begin(), records.end(),
                   [&](const auto& one, const auto& other) { return saving_of(one) > saving_of(other); });
  SnapshotTaker taker(copies);
  for (const InstalledRecord& record : records) {
    for (const std::string& path : record.files().value_or(Strings())) taker.add_listed(path, saving_of(record));
  }
  for (const std::string& site : sites) {
    const std::string prefix = prefix_of_site(site);
    taker.add_tree(site);
    taker.add_tree(prefix + "/bin");
    // Other prefixes, such as /usr/local and ~/.local, hold far more than an installer could touch.
    if (!real_filesystem().exists(prefix + "/pyvenv.cfg") && !real_filesystem().exists(prefix + "/conda-meta"))
      continue;
    for (const char* name : wheel_directories) taker.add_tree(prefix + name);
    if (real_filesystem().exists(prefix + "/conda-meta")) {
      for (const char* name : conda_directories) taker.add_tree(prefix + name);
    }
    for (const std::string& name : real_filesystem().names_in(prefix)) taker.add_directory(prefix + "/" + name);
  }
  return std::move(taker.snapshot);
}

}  // namespace gpuprep
