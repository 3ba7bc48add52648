#include "fix/own_changes.h"

#include "fs/real.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

/// A record that an installer, ours or another, has written or removed since the snapshot.
struct ChangedRecord {
  InstalledRecord record;
  Strings files{};
  int64_t written_nanoseconds = 0;
  bool is_complete = true;  ///< The installer came to the end of this distribution.
};

bool holds_distribution(const std::vector<ChangedRecord>& all, const InstalledRecord& record) {
  return std::any_of(all.begin(), all.end(),
                     [&](const ChangedRecord& one) { return one.record.is_same_distribution(record); });
}

bool is_library(const std::string& path) { return matches_any({"*.so", "*.so.[0-9]*"}, path); }

/// Whether a path's top directory in the site is named as one of the wheels is, as nvidia/ is for nvidia-cudnn-cu12.
bool lies_in_package_of(const std::string& site, const std::string& path, const Strings& wheels) {
  const std::string inside = path.substr(site.size() + 1);
  const std::string package = package_name(inside.substr(0, inside.find_first_of("/.")));
  return std::any_of(wheels.begin(), wheels.end(),
                     [&](const std::string& name) { return (name + "-").starts_with(package + "-"); });
}

int64_t status_changed_at(const struct stat& status) {
  return int64_t{status.st_ctim.tv_sec} * 1'000'000'000 + status.st_ctim.tv_nsec;
}

class ChangeFinder {
 public:
  ChangeFinder(JournalStep& step, const EnvironmentView& view, const WheelPlatform& platform)
      : step_(step), snapshot_(*step.snapshot), planned_(step.packages), view_(view), platform_(platform) {}

  void run() {
    find_added_records();
    for (const ChangedRecord& one : foreign_) listed_by_others_.insert(one.files.begin(), one.files.end());
    find_removed_records();
    for (const ChangedRecord& one : added_) {
      for (const std::string& path : one.files)
        listed_until_[path] = std::max(listed_until_[path], one.written_nanoseconds);
    }
    for (const auto& [path, time] : listed_until_) add_file(path, time);
    for (const ChangedRecord& one : removed_) add_files_of_removed(one);
    add_bytecode_of_sources();
    if (const Strings wheels = unfinished(false); !wheels.empty()) {
      for (const std::string& site : step_.sites) {
        add_leftovers(site, [&](const std::string& path, const struct stat& status) {
          return lies_in_package_of(site, path, wheels) && is_new_directory_or_library(path, status);
        });
        add_overwritten(site, wheels);
      }
    }
    if (!unfinished(true).empty() && !step_.sites.empty()) add_conda_leftovers(prefix_of_site(step_.sites.front()));
    note_unplanned_removals();
    describe_packages();
    for (auto& [path, change] : changes_) {
      add_directories_above(path);
      step_.files.push_back(std::move(change));
    }
  }

 private:
  const SavedFile* saved(const std::string& path) const {
    const auto found = snapshot_.files.find(path);
    return found == snapshot_.files.end() ? nullptr : &found->second;
  }

  bool is_unchanged(const std::string& path) const {
    const SavedFile* before = saved(path);
    if (before == nullptr) return !snapshot_.covers(path) || !entry_status(view_(path));
    const auto now = entry_status(view_(path));
    return now && static_cast<uint64_t>(now->st_size) == before->size_bytes &&
           modified_at(*now) == before->modified_nanoseconds &&
           (before->copy.empty() || have_same_content(view_(path), before->copy));
  }

  bool is_planned(const InstalledRecord& record) const {
    return change_of(planned_, record.name, record.conda) != nullptr;
  }

  ChangedRecord describe_new(const InstalledRecord& record) const {
    ChangedRecord one{record, record.files(std::cref(view_)).value_or(Strings()), snapshot_.ended_nanoseconds};
    const std::string directory = paths::parent(record.list);
    // A wheel brings its own RECORD. The installer writes that again as its last act, with the files that it has added.
    one.is_complete = record.conda ? !one.files.empty() : has(one.files, directory + "/INSTALLER");
    const auto list = entry_status(view_(record.list));
    if (list && (one.is_complete || modified_at(*list) > one.written_nanoseconds))
      one.written_nanoseconds = modified_at(*list);
    if (one.is_complete) return one;
    add_once(one.files, record.list);
    if (!record.conda) {
      walk_below(directory, [&](const std::string& path, const struct stat&) { one.files.push_back(path); });
    }
    return one;
  }

  void find_added_records() {
    std::vector<ChangedRecord> unclaimed;
    for (const InstalledRecord& record : view_.records(step_.sites)) {
      const bool is_new_directory = !record.conda && snapshot_.covers(paths::parent(record.list)) &&
                                    !snapshot_.directories.contains(paths::parent(record.list));
      if (is_unchanged(record.list) && !is_new_directory) {
        // If the snapshot does not cover a record, only its modification time tells whether it was there already.
        const auto list = entry_status(view_(record.list));
        if (!list || saved(record.list) != nullptr || modified_at(*list) <= snapshot_.ended_nanoseconds)
          step_.records.push_back(record.list);
        continue;
      }
      ChangedRecord one = describe_new(record);
      const bool is_users =
          one.written_nanoseconds > snapshot_.ended_nanoseconds || snapshot_.users_records.contains(record.list);
      if (is_users && is_planned(record)) add_once(step_.kept, {KeptItem::Reason::not_planned, record.name});
      (is_users ? foreign_ : is_planned(record) ? added_ : unclaimed).push_back(std::move(one));
    }
    for (size_t i = 0; i < added_.size() && !unclaimed.empty(); ++i) {
      // A conda package brings a wheel's dist-info directory among its files, though not always with a RECORD.
      std::erase_if(unclaimed, [&](const ChangedRecord& one) {
        const std::string directory = paths::parent(one.record.list) + "/";
        const auto is_in_it = [&](const std::string& path) { return path.starts_with(directory); };
        const bool is_part = added_[i].record.conda && !one.record.conda &&
                             std::any_of(added_[i].files.begin(), added_[i].files.end(), is_in_it);
        if (is_part) step_.records.push_back(one.record.list);
        return is_part;
      });
      for (const RecordedNeed& need : added_[i].record.needs(platform_, std::cref(view_))) {
        const auto needed = std::find_if(unclaimed.begin(), unclaimed.end(), [&](const ChangedRecord& one) {
          return one.record.conda == added_[i].record.conda && one.record.name == need.requirement.name;
        });
        if (needed == unclaimed.end() || (!need.extra.empty() && !asks_for_extra(need.extra))) continue;
        added_.push_back(std::move(*needed));
        unclaimed.erase(needed);
      }
    }
    for (const ChangedRecord& one : added_) step_.records.push_back(one.record.list);
    for (ChangedRecord& one : unclaimed) {
      if (is_part_of_unfinished_conda_package(one.record)) {
        step_.records.push_back(one.record.list);
        continue;
      }
      step_.kept.push_back({KeptItem::Reason::not_planned, one.record.name});
      foreign_.push_back(std::move(one));
    }
  }

  /// conda was cut off after it had linked a wheel's record, and before it wrote its own.
  bool is_part_of_unfinished_conda_package(const InstalledRecord& record) const {
    const auto installer = real_filesystem().read(view_(paths::parent(record.list) + "/INSTALLER"));
    return !record.conda && installer.value_or("conda").starts_with("conda") && !unfinished(true).empty();
  }

  /// Whether one of the step's commands, or a requirement of what it added, asks for an extra of that name.
  bool asks_for_extra(const std::string& extra) {
    for (; extras_read_ < added_.size(); ++extras_read_) {
      for (const RecordedNeed& need : added_[extras_read_].record.needs(platform_, std::cref(view_)))
        append(extras_, need.requirement.extras);
    }
    const auto names_it = [&](const std::string& command) { return has(words(command, "[,]"), extra); };
    return has(extras_, extra) || std::any_of(step_.commands.begin(), step_.commands.end(), names_it);
  }

  void find_removed_records() {
    const Locate in_journal = [&](const std::string& path) { return saved(path) != nullptr ? saved(path)->copy : ""; };
    for (const auto& [path, file] : snapshot_.files) {
      const auto record = InstalledRecord::with_list(path);
      if (!record || (!record->conda && !has(step_.sites, paths::parent(paths::parent(path))))) continue;
      add_once(step_.records, path);
      if (!is_planned(*record) && !holds_distribution(added_, *record)) continue;
      if (holds_distribution(foreign_, *record)) {
        step_.kept.push_back({KeptItem::Reason::not_planned, record->name});
      } else if (const auto files = record->files(in_journal)) {
        removed_.push_back({*record, *files});
      } else if (!is_unchanged(path)) {
        step_.kept.push_back({KeptItem::Reason::not_saved, path});
      }
    }
  }

  /// A file that is newer than `written_nanoseconds` was edited after the installer wrote it.
  void add_file(const std::string& path, int64_t written_nanoseconds) {
    const auto now = entry_status(view_(path));
    if ((now && S_ISDIR(now->st_mode)) || changes_.contains(path) || is_unchanged(path)) return;
    const SavedFile* before = saved(path);
    FileChange change{path, source_of_bytecode(path).empty() ? FileRole::installed : FileRole::cache};
    if (before != nullptr) {
      const auto copy = before->copy.empty() ? std::nullopt : entry_status(before->copy);
      const bool was_written_through = copy && now && copy->st_dev == now->st_dev && copy->st_ino == now->st_ino;
      if (!copy || was_written_through) {
        const bool is_still_empty = before->size_bytes == 0 && now && now->st_size == 0;
        const bool is_installers = !now || modified_at(*now) <= written_nanoseconds;
        if (change.role == FileRole::installed && is_installers && !is_still_empty)
          step_.kept.push_back({KeptItem::Reason::not_saved, path});
        return;
      }
      change.before = before->copy;
    }
    if (change.role == FileRole::installed && (!now || modified_at(*now) <= written_nanoseconds))
      change.after = {fingerprint_of_file(view_(path))};
    changes_.emplace(path, std::move(change));
  }

  void add_files_of_removed(const ChangedRecord& old) {
    const bool record_is_intact = is_unchanged(old.record.list);
    // Where the installer never came to this distribution, a file of it that differs is the user's edit. A missing one
    // is restored, since an uninstaller may be cut off before it removes the record.
    for (const std::string& path : old.files) {
      if (!record_is_intact || !entry_status(view_(path))) add_file(path, snapshot_.ended_nanoseconds);
    }
  }

  /// Uninstallers also remove the bytecode of a source file, which no record need list.
  void add_bytecode_of_sources() {
    for (const auto& [path, file] : snapshot_.files) {
      if (const std::string source = source_of_bytecode(path); !source.empty() && changes_.contains(source))
        add_file(path, snapshot_.ended_nanoseconds);
    }
  }

  /// The names of the planned wheels, or conda packages, that the installer has not finished.
  Strings unfinished(bool conda) const {
    Strings names;
    for (const PackageChange& change : planned_) {
      const auto is_done = [&](const ChangedRecord& one) {
        return one.record.name == change.name && one.record.conda == conda && one.is_complete;
      };
      if (change.conda == conda && !change.to.empty() && std::none_of(added_.begin(), added_.end(), is_done) &&
          std::none_of(foreign_.begin(), foreign_.end(), is_done))
        names.push_back(change.name);
    }
    return names;
  }

  /// In an unfinished wheel's package, these are the signs that the installer wrote something. A library counts even
  /// in an old directory, since it would crash whoever loads half of it.
  bool is_new_directory_or_library(const std::string& path, const struct stat& status) const {
    return S_ISDIR(status.st_mode) || !snapshot_.directories.contains(paths::parent(path)) ||
           (S_ISREG(status.st_mode) && is_library(path));
  }

  /// conda writes a package's record last, and its files may lie anywhere. Most are hard links from its cache.
  void add_conda_leftovers(const std::string& prefix) {
    const bool has_begun = !changes_.empty();
    const auto is_condas = [&](const std::string& path, const struct stat& status) {
      return S_ISDIR(status.st_mode) || status.st_nlink > 1 || !source_of_bytecode(path).empty() ||
             (has_begun && (is_library(path) || contains(path, ".dist-info/")));
    };
    for (const char* name : conda_directories) add_leftovers(prefix + name, is_condas);
  }

  /// Someone has removed such a distribution, during the step or since it was cut off.
  void note_unplanned_removals() {
    for (const std::string& list : step_.records) {
      const auto record = InstalledRecord::with_list(list);
      if (saved(list) != nullptr && !changes_.contains(list) && !entry_status(view_(list)))
        add_once(step_.kept, {KeptItem::Reason::not_planned, record->name});
    }
  }

  /// An unfinished wheel may have overwritten the files of another, as the GPU build does those of its CPU twin. A file
  /// that was replaced after the installer had begun to write is taken for such a one. The user may have edited the
  /// rest while the installer was still downloading.
  void add_overwritten(const std::string& site, const Strings& unfinished) {
    std::optional<int64_t> began;
    const auto note_time_of = [&](const std::string& path) {
      if (const auto status = entry_status(view_(path)))
        began = std::min(began.value_or(INT64_MAX), status_changed_at(*status));
    };
    for (const ChangedRecord& one : added_)
      note_time_of(one.is_complete ? one.record.list : paths::parent(one.record.list));
    for (const std::string& path : step_.half_written) note_time_of(path);
    for (const auto& [path, before] : snapshot_.files) {
      if (!path.starts_with(site + "/") || changes_.contains(path) || listed_by_others_.contains(path) ||
          !source_of_bytecode(path).empty() || !lies_in_package_of(site, path, unfinished) || is_unchanged(path))
        continue;
      const auto now = entry_status(view_(path));
      const auto copy = entry_status(before.copy);
      const bool was_edited_in_place = now && copy && now->st_ino == copy->st_ino;
      if (was_edited_in_place || (now && modified_at(*now) > snapshot_.ended_nanoseconds)) continue;
      if (copy && (is_library(path) || (began && (!now || status_changed_at(*now) >= *began)))) {
        changes_.emplace(path, FileChange{path, FileRole::installed, before.copy, {fingerprint_of_file(view_(path))}});
        step_.half_written.push_back(path);
      } else {
        step_.kept.push_back({KeptItem::Reason::changed_since, path});
      }
    }
  }

  /// Looks below `top` for what appeared while the installer ran, and is in no record. What has the signs that
  /// `is_half_written` knows is set aside, and the rest is only named.
  void add_leftovers(const std::string& top,
                     const std::function<bool(const std::string&, const struct stat&)>& is_half_written) {
    std::set<std::pair<uint64_t, int64_t>> restored;
    for (const auto& [path, change] : changes_) {
      if (const SavedFile* before = saved(path)) restored.emplace(before->size_bytes, before->modified_nanoseconds);
    }
    walk_below(top, [&](const std::string& path, const struct stat& status) {
      if (view_(path) != path || saved(path) != nullptr || changes_.contains(path) ||
          listed_by_others_.contains(path) || !snapshot_.covers(path) || snapshot_.directories.contains(path) ||
          modified_at(status) > snapshot_.ended_nanoseconds)
        return;
      // Until the new release is in, pip keeps the old one's files under directories whose names start with a tilde.
      const bool in_pips_stash = contains(path.substr(top.size()), "/~");
      const bool is_installers = in_pips_stash || is_half_written(path, status);
      if (S_ISDIR(status.st_mode)) {
        if (is_installers) step_.directories[path] = std::nullopt;
      } else if (in_pips_stash && restored.contains({status.st_size, modified_at(status)})) {
        changes_.emplace(path, FileChange{path, FileRole::installed, "", {fingerprint_of_file(path)}});
      } else if (!source_of_bytecode(path).empty()) {
        if (is_installers) changes_.emplace(path, FileChange{path, FileRole::cache});
      } else if (is_installers && !in_pips_stash) {
        step_.half_written.push_back(path);
        add_directories_above(path);
      } else {
        step_.kept.push_back({KeptItem::Reason::not_listed, path});
      }
    });
  }

  void describe_packages() {
    std::map<std::pair<std::string, bool>, PackageChange> by_name;
    const auto change_for = [&](const InstalledRecord& record) -> PackageChange& {
      return by_name.try_emplace({record.name, record.conda}, PackageChange{record.name, record.conda}).first->second;
    };
    for (const ChangedRecord& one : added_) change_for(one.record).to = one.record.release();
    for (const ChangedRecord& one : removed_) {
      if (changes_.contains(one.record.list)) change_for(one.record).from = one.record.release();
    }
    step_.packages.clear();
    for (auto& [name, change] : by_name) step_.packages.push_back(std::move(change));
  }

  void add_directories_above(const std::string& path) {
    const auto is_in_a_prefix = [&](const std::string& directory) {
      return std::any_of(step_.sites.begin(), step_.sites.end(),
                         [&](const std::string& site) { return directory.starts_with(prefix_of_site(site) + "/"); });
    };
    for (std::string directory = paths::parent(path); is_in_a_prefix(directory); directory = paths::parent(directory)) {
      if (const auto known = snapshot_.directories.find(directory); known != snapshot_.directories.end()) {
        step_.directories[directory] = known->second;
      } else if (snapshot_.covers(directory)) {
        step_.directories[directory] = std::nullopt;
      }
    }
  }

  JournalStep& step_;
  const Snapshot& snapshot_;
  const PackageChanges planned_;
  const EnvironmentView& view_;
  const WheelPlatform& platform_;
  std::vector<ChangedRecord> added_;
  std::vector<ChangedRecord> removed_;
  std::vector<ChangedRecord> foreign_;  ///< New records that are not the step's.
  std::set<std::string> listed_by_others_;
  Strings extras_;
  size_t extras_read_ = 0;
  /// For each file that an added record lists, the time after which the installer no longer wrote it.
  std::map<std::string, int64_t> listed_until_;
  std::map<std::string, FileChange> changes_;
};

}  // namespace

void pick_out_own_changes(JournalStep& step, const EnvironmentView& view, const WheelPlatform& platform) {
  ChangeFinder(step, view, platform).run();
  step.snapshot.reset();
}

std::string source_of_bytecode(const std::string& path) {
  if (!path.ends_with(".pyc") || !paths::parent(path).ends_with("/__pycache__")) return "";
  const std::string name = paths::name(path);  // NAME.cpython-312.opt-1.pyc
  return formatted("{}/{}.py", paths::parent(paths::parent(path)), name.substr(0, name.find('.')));
}

}  // namespace gpuprep
