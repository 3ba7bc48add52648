// A step of format 1 has `trees`, each with its `path` from the root. The Kth is saved under K/ in the step's
// directory: whole while the step is unfinished, and afterwards only its `changed` paths. `left` has the FNV-1a hash
// that the step left each of a project's files with.
#include "fix/step.h"

#include "fix/records.h"
#include "fs/real.h"
#include "model/path_fix.h"

namespace gpuprep {
namespace {

/// Format 1 does not say when an installer was cut off. A record that is this much newer than the step is the user's.
constexpr int64_t longest_install_nanoseconds = int64_t{3600} * 1'000'000'000;

class Format1Reader {
 public:
  Format1Reader(JournalStep step, const std::string& file)
      : step_(std::move(step)),
        finished_(file != journal_names::started),
        written_nanoseconds_(modified_at(entry_status(step_.directory + "/" + file).value())) {}

  JournalStep read(const SavedJson& stored) {
    stored.at("commands").get_to(step_.commands);
    size_t index = 0;
    for (const SavedJson& tree : stored.at("trees")) {
      const std::string name = percent_decoded(tree.at("path").get<std::string>());
      const std::string path = placed_in(step_.root, name);
      const std::string saved = formatted("{}/{}", step_.directory, index++);
      Strings changed;
      for (const SavedJson& inside : tree.at("changed")) changed.push_back(percent_decoded(inside.get<std::string>()));
      if (has(Strings{PathFix::module, PathFix::pth_file}, paths::name(path))) {
        add_files_of_fix(path, saved, changed);
      } else if (path.ends_with(".toml") || path.ends_with(".lock")) {
        if (!finished_ || !changed.empty())
          add_project_file(path, saved, stored.at("left").value(escaped_path(name), ""));
      } else {
        add_installed_tree(path, saved, changed);
      }
    }
    if (step_.snapshot) plan_from_commands();
    return std::move(step_);
  }

 private:
  static std::string if_present(const std::string& path) { return entry_status(path) ? path : ""; }

  /// gpuprep wrote nothing there but files of these names.
  void add_files_of_fix(const std::string& tree, const std::string& saved, const Strings& changed) {
    std::set<std::string> insides(changed.begin(), changed.end());
    for (const std::string& top : {tree, saved}) {
      if (finished_) break;
      insides.insert("");
      walk_below(top, [&](const std::string& path, const struct stat&) { insides.insert(path.substr(top.size())); });
    }
    for (const std::string& inside : insides) {
      const bool is_file = tree.ends_with(".pth") ||
                           matches_any({"/__init__.py", "/fix.json", "/startup*", "*.draft"}, inside) ||
                           matches_any({"/*/cuda/bin/*", "/*/cuda/nvvm/*/*"}, inside);
      if (is_file) {
        step_.files.push_back(
            {tree + inside, FileRole::generated, if_present(saved + inside), {no_file}, "", end_nanoseconds()});
      } else if (const auto before = entry_status(saved + inside); !before) {
        step_.directories[tree + inside] = std::nullopt;
      } else if (S_ISDIR(before->st_mode)) {
        step_.directories[tree + inside] = Ownership::of(*before);
      }
    }
  }

  /// The step's own edit was not recorded, so the file is restored only if it is just as the step left it.
  void add_project_file(const std::string& link, const std::string& saved, const std::string& left_hash) {
    const bool is_manifest = finished_ && link.ends_with(".toml");
    step_.files.push_back({real_filesystem().real_path(link),
                           is_manifest ? FileRole::installed : FileRole::generated,
                           if_present(saved),
                           {"*:" + left_hash, fingerprint_of_text("")}});
  }

  void add_installed_tree(const std::string& tree, const std::string& saved, const Strings& changed) {
    Snapshot& snapshot = step_.snapshot ? *step_.snapshot : step_.snapshot.emplace();
    snapshot.ended_nanoseconds = end_nanoseconds();
    const auto add = [&](const std::string& copy, const struct stat& status) {
      const std::string path = tree + copy.substr(saved.size());
      if (S_ISDIR(status.st_mode)) {
        snapshot.directories[path] = Ownership::of(status);
        if (path.ends_with(".dist-info") && paths::parent(path).ends_with("-packages"))
          add_once(step_.sites, paths::parent(path));
      } else {
        snapshot.files[path] = {copy, static_cast<uint64_t>(status.st_size), modified_at(status)};
        if (S_ISLNK(status.st_mode)) covered_->links.push_back(path);
      }
    };
    if (const auto top = entry_status(saved)) add(saved, *top);
    walk_below(saved, add);
    if (!finished_) covered_->trees.push_back(tree);
    if (const std::string wheels = "/gpuprep-wheels"; !finished_ && !entry_status(saved + wheels))
      step_.downloads.push_back(tree + wheels);
    for (const char* note : pixi_notes) {
      if (entry_status(saved + note)) step_.files.push_back({tree + note, FileRole::cache, saved + note});
    }
    for (const std::string& inside : changed) {
      const std::string path = tree + inside;
      covered_->paths.insert(path);
      if (path.ends_with(".dist-info") && paths::parent(path).ends_with("-packages"))
        add_once(step_.sites, paths::parent(path));
      if (inside == conda_history || inside == "/.lock")
        step_.files.push_back({path, FileRole::generated, if_present(saved + inside), {}, "", end_nanoseconds()});
    }
    snapshot.covers = [covered = covered_](const std::string& path) {
      const auto holds_it = [&](const std::string& top) { return path.starts_with(top + "/"); };
      return covered->paths.contains(path) || (std::any_of(covered->trees.begin(), covered->trees.end(), holds_it) &&
                                               std::none_of(covered->links.begin(), covered->links.end(), holds_it));
    };
  }

  /// There was no plan, so it is taken to be the wheels that the commands name, and any conda package if they ran
  /// conda. What those wheels require is found later, as for any step.
  void plan_from_commands() {
    Strings named;
    bool runs_conda = false;
    for (const std::string& word : words(join(step_.commands, " "), " '")) {
      const auto requirement = Requirement::parse(word);
      if (requirement) named.push_back(requirement->name);
      if (const auto version = requirement ? requirement->pinned() : std::nullopt)
        step_.packages.push_back({requirement->name, false, "", *version});
      runs_conda = runs_conda || word == "conda-forge" || word == "pixi";
    }
    Snapshot& snapshot = *step_.snapshot;
    InstalledRecords records = records_in(step_.sites);
    for (const auto& [path, file] : snapshot.files) {
      if (const auto record = InstalledRecord::with_list(path)) records.push_back(*record);
    }
    for (const InstalledRecord& record : records) {
      const bool is_named = !record.conda && has(named, record.name);
      // pip marks what it was asked for by name, so such a wheel came from a command of the user's.
      if (!is_named && !record.conda && is_requested(real_filesystem(), record)) {
        snapshot.users_records.insert(record.list);
      } else if (is_named || (record.conda && runs_conda) || covered_->paths.contains(record.list)) {
        step_.packages.push_back({record.name, record.conda});
      }
    }
    // A later step, or an undo that was cut off, may have removed a record that this step added.
    for (const std::string& path : covered_->paths) {
      const auto record = InstalledRecord::with_list(path);
      if (record && !entry_status(path) && !snapshot.files.contains(path))
        step_.packages.push_back({record->name, record->conda, "", record->release()});
    }
  }

  int64_t end_nanoseconds() const { return written_nanoseconds_ + (finished_ ? 0 : longest_install_nanoseconds); }

  /// Where the saved trees show what was absent.
  struct Covered {
    std::set<std::string> paths;
    Strings trees;
    Strings links;  ///< Nothing was saved from behind a symlink inside a tree.
  };

  JournalStep step_;
  bool finished_;
  int64_t written_nanoseconds_;
  std::shared_ptr<Covered> covered_ = std::make_shared<Covered>();
};

}  // namespace

JournalStep read_step_format_1(const SavedJson& stored, JournalStep step, const std::string& file) {
  return Format1Reader(std::move(step), file).read(stored);
}

}  // namespace gpuprep
