#include "fix/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "fix/heartbeat.h"
#include "fix/own_changes.h"
#include "fix/records.h"
#include "fix/undo.h"
#include "fs/real.h"
#include "model/path_fix.h"

namespace gpuprep {
namespace {

constexpr const char* set_aside_name = "/half-written";
constexpr const char* ignore_name = "/.gitignore";

/// The name of the file that describes a step. A later state wins, since it is written before the earlier one goes.
std::optional<std::string> step_file(const std::string& directory) {
  for (const char* state : {journal_names::undoing, journal_names::done, journal_names::started}) {
    if (real_filesystem().exists(directory + "/" + state)) return state;
  }
  return std::nullopt;
}

/// The processes of a run that was just killed take a moment to exit and release the lock.
bool lock_soon(int descriptor) {
  for (int attempt = 0; attempt < 100; ++attempt) {
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) return false;
    usleep(10'000);
  }
  errno = EWOULDBLOCK;
  return false;
}

/// Returns the name of a copy of the file, or an empty one if there is no such file.
std::string save_copy(const std::string& path, SavedCopies& copies) {
  if (!entry_status(path)) return "";
  std::string copy = copies.next_name();
  copy_entry(path, copy);
  return copy;
}

/// Returns the name of a copy of the file, with its mode and owner but with another text.
std::string save_with_text(const std::string& path, const std::string& text, SavedCopies& copies) {
  std::string copy = save_copy(path, copies);
  write_whole(copy, text);
  return copy;
}

void add_project_edit(const ProjectEdit& edit, JournalStep& step, SavedCopies& copies) {
  const std::string path = disk::is_symlink(edit.path) ? real_filesystem().real_path(edit.path) : edit.path;
  if (edit.is_manifest) {
    // Each command's edit is taken back by itself, since a step may be cut off between two.
    for (size_t i = edit.texts.size() - 1; i > 0; --i) {
      step.files.push_back({path, FileRole::manifest, save_with_text(path, edit.texts[i - 1], copies), Strings(),
                            save_with_text(path, edit.texts[i], copies)});
    }
    return;
  }
  FileChange& change = step.files.emplace_back(FileChange{path, FileRole::generated, save_copy(path, copies)});
  for (size_t i = 1; i < edit.texts.size(); ++i) change.after.push_back(fingerprint_of_text(edit.texts[i]));
}

/// pixi replaces a manifest with a file that only its writer may read.
void restore_project_modes(const JournalStep& step) {
  for (const FileChange& change : step.files) {
    if (change.role != FileRole::manifest) continue;
    const auto former = entry_status(change.before);
    const auto now = entry_status(change.path);
    if (!former || !now || !S_ISREG(now->st_mode)) continue;
    if (now->st_uid != former->st_uid || now->st_gid != former->st_gid)
      std::ignore = lchown(change.path.c_str(), former->st_uid, former->st_gid);
    if (now->st_mode != former->st_mode) chmod(change.path.c_str(), former->st_mode & ALLPERMS);
  }
}

void share_with_users(const JournalStep& step) {
  const Ownership site = Ownership::of_directory(step.sites.front());
  for (const auto& [path, former] : step.directories) former.value_or(site).extend_to(path);
  for (const FileChange& change : step.files) {
    const std::string directory = paths::parent(change.path);
    if (change.role == FileRole::installed || change.role == FileRole::cache) {
      site.extend_to(change.path);
    } else if (real_filesystem().exists(directory)) {
      // A project's file keeps its mode, which may be narrower than its directory's.
      Ownership owner = Ownership::of_directory(directory);
      if (!change.before.empty()) owner.mode = 0;
      owner.extend_to(change.path);
    }
  }
}

void add_to_summary(const StepUndo& undo, UndoSummary& summary) {
  const JournalStep& step = *undo.step;
  for (const PackageChange& change : step.packages) {
    const auto same = std::find_if(summary.packages.begin(), summary.packages.end(), [&](const PackageChange& one) {
      return one.name == change.name && one.conda == change.conda;
    });
    if (same != summary.packages.end()) {
      same->to = change.from;
    } else {
      summary.packages.push_back({change.name, change.conda, change.to, change.from});
    }
  }
  for (const auto& [path, text] : undo.merged) add_once(summary.project_files, path);
  for (const FileChange* change : undo.files) {
    const size_t fix = change->path.find(formatted("/{}/", PathFix::module));
    if (fix != std::string::npos) add_once(summary.fixed_sites, change->path.substr(0, fix));
    if (matches_any({"*/uv.lock", "*/poetry.lock", "*/pixi.lock", "*/pyproject.toml", "*/pixi.toml"}, change->path) &&
        !contains(change->path, "-packages/"))
      add_once(summary.project_files, change->path);
  }
  for (const KeptItem& item : undo.kept) add_once(summary.kept, item);
}

}  // namespace

Result<Journal> Journal::open(const std::string& root, WheelPlatform platform) {
  const std::string directory = root + "/" + journal_names::directory;
  const std::string path = directory + "/lock";
  if (mkdir(directory.c_str(), ACCESSPERMS) != 0 && errno != EEXIST) return fail_system("write in", root);
  Descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE));
  if (!lock) {
    const auto error = fail_system("write in", directory);
    rmdir(directory.c_str());
    return error;
  }
  const bool locked = lock_soon(lock.get());
  if (!locked && errno != EWOULDBLOCK) return fail_system("lock", path);
  // The last holder removes the file.
  struct stat info {};
  if (!locked || fstat(lock.get(), &info) != 0 || info.st_nlink == 0)
    return fail_as(EBUSY, "another `gpuprep fix`, or an installer that one started, is changing {}", root);
  Ownership owner;
  const auto shared = changing_files([&] {
    owner = Ownership::of_directory(root);
    owner.extend_to(directory);
    owner.extend_to(path);
    // Whoever may change the environment must be able to open the lock for writing.
    if ((owner.mode & S_IWGRP) != 0) fchmod(lock.get(), (owner.mode & DEFFILEMODE & ~S_IWOTH));
  });
  Journal journal(root, std::move(lock), std::move(platform), owner);
  // A step with no file was cut off before it changed anything, or after it was undone.
  for (const std::string& name : real_filesystem().names_in(directory)) {
    std::error_code ignored;
    if (parse_integer<int>(name) && !step_file(directory + "/" + name))
      disk::remove_all(directory + "/" + name, ignored);
  }
  return shared.map([&] { return std::move(journal); });
}

Journal::~Journal() {
  if (!lock_ || !steps().empty()) return;
  rmdir((directory() + set_aside_name).c_str());
  const std::string ignore_file = directory() + ignore_name;
  for (const std::string& path : {draft_of(ignore_file), ignore_file, directory() + "/lock"}) unlink(path.c_str());
  rmdir(directory().c_str());
}

std::string Journal::directory() const { return root_ + "/" + journal_names::directory; }

std::vector<int> Journal::steps() const {
  std::vector<int> numbers;
  for (const std::string& name : real_filesystem().names_in(directory())) {
    const auto number = parse_integer<int>(name);
    if (number && step_file(directory() + "/" + name)) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

int Journal::next_step() const {
  const std::vector<int> earlier = steps();
  return earlier.empty() ? 1 : earlier.back() + 1;
}

void Journal::store(const JournalStep& step, const char* state) const {
  write_whole(step.directory + "/" + state, step_text(step));
  owner_.extend_to(step.directory + "/" + state);
}

Result<JournalStep> Journal::begin(const std::function<void(JournalStep&, SavedCopies&)>& fill) const {
  JournalStep step{formatted("{}/{}", directory(), next_step()), root_};
  const auto saved = changing_files([&] {
    // The second is made now, since there may be no room for it when it is needed.
    for (const std::string& path : {step.directory, directory() + set_aside_name}) {
      disk::create_directory(path);
      owner_.extend_to(path);
    }
    // The environment may be the root of a Git repository.
    if (const std::string path = directory() + ignore_name; !entry_status(path)) {
      write_whole(path, "*\n");
      owner_.extend_to(path);
    }
    SavedCopies copies(step.directory, owner_);
    fill(step, copies);
    store(step, journal_names::started);
  });
  std::error_code ignored;
  if (!saved) disk::remove_all(step.directory, ignored);
  return saved.map([&] { return std::move(step); });
}

Result<JournalStep> Journal::begin_install(const PlannedInstall& install) const {
  return begin([&](JournalStep& step, SavedCopies& copies) {
    step.commands = install.commands;
    step.sites = install.sites;
    step.downloads = install.downloads;
    step.packages = install.resolution.changes;
    step.snapshot = take_snapshot(step.sites, step.packages, install.overwritten, copies);
    for (const ProjectEdit& edit : install.resolution.edits) add_project_edit(edit, step, copies);
    const std::string prefix = prefix_of_site(step.sites.front());
    const auto add_if_present = [&](const std::string& path, FileRole role) {
      if (entry_status(path)) step.files.push_back({path, role, save_copy(path, copies)});
    };
    add_if_present(prefix + conda_history, FileRole::generated);
    for (const char* note : pixi_notes) add_if_present(prefix + note, FileRole::cache);
    // mamba leaves the messages of link scripts, and its lock file if it is killed.
    for (const char* name : {"/.messages.txt", "/conda-meta/conda-meta.lock"}) {
      if (entry_status(prefix + conda_history))
        step.files.push_back({prefix + name, FileRole::cache, save_copy(prefix + name, copies)});
    }
    // uv leaves an empty lock file in the environment.
    if (const std::string lock = prefix + "/.lock"; install.runs_uv && !entry_status(lock))
      step.files.push_back({lock, FileRole::generated, "", {fingerprint_of_text("")}});
  });
}

Result<void> Journal::finish_install(JournalStep& step, bool succeeded) const {
  return changing_files([&] {
    step.snapshot->ended_nanoseconds = Heartbeat::end_of_installer(step.directory);
    pick_out_own_changes(step, {}, platform_);
    // If someone else has installed meanwhile, conda's history has their entries too.
    const auto is_anothers = [](const KeptItem& item) { return item.reason == KeptItem::Reason::not_planned; };
    const bool was_alone = std::none_of(step.kept.begin(), step.kept.end(), is_anothers);
    for (FileChange& change : step.files) {
      if (was_alone && change.path.ends_with(conda_history)) change.after = {fingerprint_of_file(change.path)};
    }
    restore_project_modes(step);
    if (succeeded) share_with_users(step);
    SavedCopies::keep_needed(step);
    store(step, journal_names::done);
    disk::remove(step.directory + "/" + journal_names::started);
    Heartbeat::remove_marks(step.directory);
    SavedCopies::drop_unneeded(step);
  });
}

Result<void> Journal::write_files(const std::vector<FixFile>& files, const std::string& site) const {
  const auto step = begin([&](JournalStep& planned, SavedCopies& copies) {
    for (const FixFile& file : files) {
      const std::string after = file.text   ? fingerprint_of_text(*file.text)
                                : file.link ? fingerprint_of_link(*file.link)
                                            : no_file;
      planned.files.push_back({file.path, FileRole::generated, save_copy(file.path, copies), {after}});
      for (std::string above = paths::parent(file.path); above != site; above = paths::parent(above)) {
        const auto status = entry_status(above);
        planned.directories[above] = status ? std::optional(Ownership::of(*status)) : std::nullopt;
      }
    }
  });
  if (!step) return failure_of(step);
  return changing_files([&] {
    write_fix_files(files, site);
    disk::rename(step->directory + "/" + journal_names::started, step->directory + "/" + journal_names::done);
    SavedCopies::drop_unneeded(*step);
  });
}

void Journal::mark_as_undoing(const JournalStep& step) const {
  // What was found to be the step's own is stored, since the undo removes the records that showed it. On a full disk
  // the step is only renamed, or left as it is, and is read afresh if this run is cut off too.
  const std::string done = step.directory + "/" + journal_names::done;
  const std::string undoing = step.directory + "/" + journal_names::undoing;
  if (!changing_files([&] { store(step, journal_names::undoing); }) && entry_status(done)) disk::rename(done, undoing);
}

Result<UndoSummary> Journal::undo(int first) const {
  std::vector<JournalStep> all;
  for (const int number : steps()) {
    if (number < first) continue;
    const std::string place = formatted("{}/{}", directory(), number);
    auto step = read_step(root_, place, step_file(place).value_or(""));
    if (!step) return failure_of(step);
    all.insert(all.begin(), std::move(*step));
  }
  Result<std::vector<StepUndo>> plan;
  const auto checked = changing_files([&] { plan = plan_undo(all, platform_); });
  if (!checked) return failure_of(checked);
  if (!plan) return fail_as(ECANCELED, "{}", plan.error().message);
  UndoSummary summary;
  const auto undone = changing_files([&] {
    for (const StepUndo& undo : *plan) {
      const JournalStep& step = *undo.step;
      if (entry_status(step.directory + "/" + journal_names::started)) restore_project_modes(step);
      mark_as_undoing(step);
      if (carry_out(undo, directory() + set_aside_name)) summary.set_aside = directory() + set_aside_name;
      for (const char* state : {journal_names::started, journal_names::done, journal_names::undoing})
        disk::remove(step.directory + "/" + state);
      disk::remove_all(step.directory);
      add_to_summary(undo, summary);
    }
  });
  return undone.map([&] { return std::move(summary); });
}

}  // namespace gpuprep
