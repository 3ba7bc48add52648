#include "fix/undo.h"

#include <unistd.h>

#include "fix/manifest_edit.h"
#include "fix/own_changes.h"
#include "fix/records.h"
#include "fs/real.h"

namespace gpuprep {
namespace {

class UndoPlanner {
 public:
  explicit UndoPlanner(const WheelPlatform& platform) : platform_(platform) {}

  Result<StepUndo> plan(JournalStep& step) {
    if (step.snapshot) pick_out_own_changes(step, view_, platform_);
    for (FileChange& change : step.files) {
      const auto now = change.written_until > 0 ? entry_status(view_(change.path)) : std::nullopt;
      if (now && modified_at(*now) <= change.written_until)
        change.after.push_back(fingerprint_of_file(view_(change.path)));
    }
    const InstalledRecords installed = view_.records(step.sites);
    InstalledRecords later = installed;
    std::erase_if(later, [&](const InstalledRecord& record) { return has(step.records, record.list); });
    std::map<std::string, const InstalledRecord*> later_owners;
    for (const InstalledRecord& record : later) {
      if (const PackageChange* change = change_of(step.packages, record.name, record.conda)) {
        return fail("{} was installed after the fix, which had {}; uninstall it first", record.title(),
                    change->to.empty() ? "removed " + change->from : "installed " + change->to);
      }
      for (const std::string& path : record.files(std::cref(view_)).value_or(Strings())) later_owners[path] = &record;
    }
    StepUndo undo{&step, {}, {}, step.kept};
    for (const FileChange& change : step.files) {
      const auto owner = later_owners.find(change.path);
      if (auto added = add(change, owner == later_owners.end() ? nullptr : owner->second, undo); !added)
        return failure_of(added);
    }
    add_half_written(later_owners, undo);
    for (const FileChange* change : undo.files) view_.restore(change->path, change->before);
    const InstalledRecords remaining = view_.records(step.sites);
    for (const InstalledRecord& record : later) {
      if (const auto lost = need_lost(record, installed, remaining))
        return fail("{} was installed after the fix, and requires {}; uninstall {} first", record.title(),
                    lost->requirement.str(), record.name);
    }
    return undo;
  }

 private:
  Result<void> add(const FileChange& change, const InstalledRecord* later_owner, StepUndo& undo) {
    if (!change.before.empty() && !entry_status(change.before))
      return fail("the journal has lost its copy of {}", change.path);
    if (change.role == FileRole::manifest) return add_manifest(change, undo);
    const std::string location = view_(change.path);
    if (have_same_content(location, change.before) && !is_replaced_by_its_like(change, location)) return {};
    const auto merged = manifests_.find(change.path);
    const std::string now = change.role == FileRole::cache ? ""
                            : merged != manifests_.end()   ? fingerprint_of_text(merged->second)
                                                           : fingerprint_of_file(location);
    const bool is_as_left = change.role == FileRole::cache || matches_any(change.after, now);
    if (later_owner != nullptr) {
      // Two wheels may share a file, such as nvidia/__init__.py. It then stays for the later one.
      if (change.role == FileRole::cache || have_same_content(location, change.before)) return {};
      if (is_as_left && change.before.empty()) return {};
      return fail("{} was installed after the fix, and has overwritten {}; uninstall it first", later_owner->title(),
                  change.path);
    }
    if (is_as_left || (now == no_file && change.role == FileRole::installed)) {
      undo.files.push_back(&change);
    } else if (change.role == FileRole::generated) {
      undo.kept.push_back({KeptItem::Reason::changed_since, change.path});
    } else {
      return fail("{} has changed since the fix; move it away first", change.path);
    }
    return {};
  }

  /// A later install, or an undo that was cut off, may have put a whole file in the place of a half-written one.
  static void add_half_written(const std::map<std::string, const InstalledRecord*>& later_owners, StepUndo& undo) {
    std::set<std::string> restored_already;
    for (const FileChange& change : undo.step->files) restored_already.insert(change.path);
    for (const FileChange* change : undo.files) restored_already.erase(change->path);
    for (const std::string& path : undo.step->half_written) {
      if (!later_owners.contains(path) && !restored_already.contains(path)) undo.half_written.push_back(path);
    }
  }

  /// A file that the installer wrote again with the same bytes may still have another mode, owner or time.
  static bool is_replaced_by_its_like(const FileChange& change, const std::string& location) {
    const auto now = entry_status(location);
    const auto before = entry_status(change.before);
    return change.role != FileRole::generated && now && before && modified_at(*now) != modified_at(*before) &&
           has(change.after, fingerprint_of_file(location));
  }

  Result<void> add_manifest(const FileChange& change, StepUndo& undo) {
    const Filesystem& files = real_filesystem();
    const auto planned = manifests_.find(change.path);
    const auto current = planned != manifests_.end() ? planned->second : files.read(change.path);
    if (!current) return is_absent(current.error()) ? Result<void>() : failure_of(current);
    const auto before = files.read(change.before);
    const auto after = files.read(change.written);
    if (!before || !after) return failure_of(before ? after : before);
    const auto merged = without_edit(*current, *before, *after);
    if (!merged) {
      // The step's last edit of the file comes first.
      const auto last = std::find_if(undo.step->files.begin(), undo.step->files.end(),
                                     [&](const FileChange& one) { return one.path == change.path; });
      return fail("what the fix wrote in {} has been edited since; first put those lines back as they are in {}",
                  change.path, last->written);
    }
    if (*merged != *current) manifests_[change.path] = undo.merged[change.path] = *merged;
    return {};
  }

  /// A requirement of `record` that `installed` meets, and that `remaining` does not.
  std::optional<RecordedNeed> need_lost(const InstalledRecord& record, const InstalledRecords& installed,
                                        const InstalledRecords& remaining) const {
    const auto is_met = [&](const RecordedNeed& need, const InstalledRecords& records) {
      return std::any_of(records.begin(), records.end(),
                         [&](const InstalledRecord& one) { return one.conda == record.conda && one.meets(need); });
    };
    const std::vector<RecordedNeed> needs = record.needs(platform_, std::cref(view_));
    // Nothing records which extras were asked for, so one counts if all that it requires is installed.
    std::set<std::string> unused_extras;
    for (const RecordedNeed& need : needs) {
      if (!need.extra.empty() && !is_met(need, installed)) unused_extras.insert(need.extra);
    }
    for (const RecordedNeed& need : needs) {
      if (!unused_extras.contains(need.extra) && is_met(need, installed) && !is_met(need, remaining)) return need;
    }
    return std::nullopt;
  }

  const WheelPlatform& platform_;
  /// These two show the environment once the steps planned so far are undone.
  EnvironmentView view_;
  std::map<std::string, std::string> manifests_;
};

/// Removes the bytecode of the source files that the undo removes.
void remove_bytecode(const std::vector<const FileChange*>& files) {
  std::map<std::string, std::set<std::string>> sources;
  for (const FileChange* change : files) {
    if (change->path.ends_with(".py")) sources[paths::parent(change->path) + "/__pycache__"].insert(change->path);
  }
  for (const auto& [directory, gone] : sources) {
    for (const std::string& name : real_filesystem().names_in(directory)) {
      if (gone.contains(source_of_bytecode(directory + "/" + name))) disk::remove(directory + "/" + name);
    }
  }
}

void remove_downloads(const std::string& directory) {
  for (const std::string& name : real_filesystem().names_in(directory)) {
    if (name.ends_with(".whl")) disk::remove(directory + "/" + name);
  }
  rmdir(directory.c_str());
}

/// Each file gets a number before its name, since several may have the same name.
bool move_aside(const Strings& files, const std::string& directory) {
  size_t number = real_filesystem().names_in(directory).size();
  bool moved = false;
  for (const std::string& path : files) {
    if (!entry_status(path)) continue;
    disk::create_directories(directory);
    std::string place;
    while (place.empty() || entry_status(place)) place = formatted("{}/{}-{}", directory, ++number, paths::name(path));
    disk::rename(path, place);
    moved = true;
  }
  return moved;
}

void restore_directories(const JournalStep& step) {
  for (const auto& [path, owner] : step.directories) {
    if (!owner) continue;
    if (!entry_status(path)) {
      disk::create_directories(path);
      disk::permissions(path, static_cast<disk::perms>(owner->mode));
    }
    // An existing directory keeps its mode, which the user may have changed. Root's installer may have made it anew.
    Ownership{0, owner->user, owner->group}.extend_to(path);
  }
}

/// A directory that is not empty holds someone else's files, and stays.
void remove_made_directories(const JournalStep& step) {
  for (auto one = step.directories.rbegin(); one != step.directories.rend(); ++one) {
    const std::string bytecode = one->first + "/__pycache__";
    if (!step.directories.contains(bytecode)) rmdir(bytecode.c_str());
    if (!one->second) rmdir(one->first.c_str());
  }
}

/// A record is removed or restored last, so that it never lists files that are not there. The file that starts a fix
/// is removed first and restored last, since it imports the others.
int order_of(const FileChange& change) {
  if (change.path.ends_with(".pth") || change.path.ends_with(".start")) return change.before.empty() ? 0 : 2;
  return InstalledRecord::with_list(change.path) ? 2 : 1;
}

}  // namespace

Result<std::vector<StepUndo>> plan_undo(std::vector<JournalStep>& steps, const WheelPlatform& platform) {
  UndoPlanner planner(platform);
  std::vector<StepUndo> all;
  for (JournalStep& step : steps) {
    auto undo = planner.plan(step);
    if (!undo) return failure_of(undo);
    all.push_back(std::move(*undo));
  }
  return all;
}

bool carry_out(const StepUndo& undo, const std::string& set_aside) {
  const JournalStep& step = *undo.step;
  std::vector<const FileChange*> files = undo.files;
  std::stable_sort(files.begin(), files.end(),
                   [](const FileChange* one, const FileChange* other) { return order_of(*one) < order_of(*other); });
  // Remove files before restoring any, which makes room on a full disk.
  for (const std::string& directory : step.downloads) remove_downloads(directory);
  remove_bytecode(files);
  for (const FileChange* change : files) {
    if (change->before.empty()) disk::remove(change->path);
  }
  for (const FileChange& change : step.files) disk::remove(draft_of(change.path));
  const bool has_moved = move_aside(undo.half_written, set_aside);
  remove_made_directories(step);
  restore_directories(step);
  for (const FileChange* change : files) {
    if (!change->before.empty()) restore_entry(change->before, change->path);
  }
  for (const auto& [path, text] : undo.merged) write_whole(path, text);
  return has_moved;
}

}  // namespace gpuprep
