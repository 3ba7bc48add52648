#include "fix/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/json.h"
#include "fix/tree.h"
#include "fs/real.h"
#include "model/path_fix.h"

namespace gpuprep {
namespace {

constexpr int journal_format = 1;
constexpr size_t step_limit_bytes = size_t{256} << 20U;

struct SavedTree {
  std::string path;  ///< From the environment's root.
  Strings changed{};
};

/// A path that a later install would change, as the step left it.
struct Landmark {
  std::string path;
  std::string state;
};

struct JournalStep {
  int format = journal_format;
  Strings commands{};
  std::vector<SavedTree> trees{};
  std::vector<Landmark> left{};
};

/// JSON holds only text, and a file's name may be any bytes.
std::string escaped_path(std::string_view path) {
  std::string text;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    text += byte >= 0x80 || c == '%' ? formatted("%{:02X}", byte) : std::string(1, c);
  }
  return text;
}

std::string unescaped_path(std::string_view text) {
  std::string path;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = text[i] == '%' ? parse_integer<unsigned char>(text.substr(i + 1, 2), 16) : std::nullopt;
    path += byte ? static_cast<char>(*byte) : text[i];
    i += byte ? 2 : 0;
  }
  return path;
}

std::string step_text(const JournalStep& step) {
  Json json{{"format", step.format}, {"commands", step.commands}, {"trees", Json::array()}, {"left", Json::object()}};
  for (const SavedTree& tree : step.trees) {
    Json& saved = json["trees"].emplace_back(Json{{"path", escaped_path(tree.path)}, {"changed", Json::array()}});
    for (const std::string& path : tree.changed) saved["changed"].push_back(escaped_path(path));
  }
  for (const Landmark& landmark : step.left) json["left"][escaped_path(landmark.path)] = landmark.state;
  return dump(json, true);
}

Result<JournalStep> read_step(const std::string& path) {
  const auto text = real_filesystem().read(path, step_limit_bytes);
  if (!text) return failure_of(text);
  JournalStep step;
  try {
    const SavedJson json = SavedJson::parse(*text);
    if (json.at("format") != journal_format)
      return fail("{} is in a later format than {}; undo it with the gpuprep that made it", path, journal_format);
    json.at("commands").get_to(step.commands);
    for (const SavedJson& tree : json.at("trees")) {
      SavedTree& saved = step.trees.emplace_back(SavedTree{unescaped_path(tree.at("path").get<std::string>())});
      for (const SavedJson& one : tree.at("changed")) saved.changed.push_back(unescaped_path(one.get<std::string>()));
    }
    for (const auto& [name, state] : json.at("left").items()) step.left.push_back({unescaped_path(name), state});
  } catch (const SavedJson::exception&) {
    return fail("{} is damaged, so its step cannot be undone", path);
  }
  return step;
}

std::string landmark_state(const std::string& path) {
  if (!disk::exists(path)) return "absent";
  const bool is_projects = path.ends_with(".toml") || path.ends_with(".lock");
  return is_projects ? formatted("{:016x}", fnv1a(real_filesystem().read(path, step_limit_bytes).value_or("")))
                     : "present";
}

std::string saved_tree(const std::string& directory, size_t index) { return formatted("{}/{}", directory, index); }

std::optional<std::string> step_file(const std::string& directory) {
  for (const char* state : {journal_names::undoing, journal_names::done, journal_names::started}) {
    if (real_filesystem().exists(directory + "/" + state)) return directory + "/" + state;
  }
  return std::nullopt;
}

}  // namespace

Result<Journal> Journal::open(const std::string& root) {
  const std::string directory = root + "/" + journal_names::directory;
  const std::string path = directory + "/lock";
  if (mkdir(directory.c_str(), ACCESSPERMS) != 0 && errno != EEXIST) return fail_system("write in", root);
  Descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE));
  if (!lock) {
    const auto error = fail_system("write in", directory);
    rmdir(directory.c_str());
    return error;
  }
  const bool locked = flock(lock.get(), LOCK_EX | LOCK_NB) == 0;
  if (!locked && errno != EWOULDBLOCK) return fail_system("lock", path);
  // The last holder removes the file.
  struct stat info {};
  if (!locked || fstat(lock.get(), &info) != 0 || info.st_nlink == 0)
    return fail_as(EBUSY, "another `gpuprep fix`, or an installer that one started, is changing {}", root);
  Journal journal(root, std::move(lock));
  // A step with no file was cut off before it changed anything, or after it was undone.
  for (const std::string& name : real_filesystem().names_in(directory)) {
    std::error_code ignored;
    if (parse_integer<int>(name) && !step_file(directory + "/" + name))
      disk::remove_all(directory + "/" + name, ignored);
  }
  return journal;
}

Journal::~Journal() {
  std::error_code ignored;
  if (lock_ && steps().empty()) disk::remove_all(root_ + "/" + journal_names::directory, ignored);
}

std::string Journal::directory_of(int step) const {
  return formatted("{}/{}/{}", root_, journal_names::directory, step);
}

std::vector<int> Journal::steps() const {
  std::vector<int> numbers;
  for (const std::string& name : real_filesystem().names_in(root_ + "/" + journal_names::directory)) {
    const auto number = parse_integer<int>(name);
    if (number && step_file(directory_of(*number))) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

Result<int> Journal::begin(const Strings& trees, const Strings& commands) const {
  const std::vector<int> earlier = steps();
  const int number = earlier.empty() ? 1 : earlier.back() + 1;
  const std::string directory = directory_of(number);
  const auto saved = changing_files([&] {
    JournalStep step{.commands = commands};
    disk::create_directory(directory);
    for (const std::string& tree : trees) {
      save_tree(tree, saved_tree(directory, step.trees.size()));
      step.trees.push_back({disk::path(tree).lexically_relative(root_)});
    }
    write_whole(directory + "/" + journal_names::started, step_text(step));
  });
  std::error_code ignored;
  if (!saved) disk::remove_all(directory, ignored);
  return saved.map([&] { return number; });
}

Result<void> Journal::finish(int step) const {
  const std::string directory = directory_of(step);
  const std::string started = directory + "/" + journal_names::started;
  auto record = read_step(started);
  if (!record) return failure_of(record);
  return changing_files([&] {
    for (size_t i = 0; i < record->trees.size(); ++i) {
      SavedTree& tree = record->trees[i];
      const std::string path = (disk::path(root_) / tree.path).lexically_normal();
      tree.changed = changed_paths(path, saved_tree(directory, i));
      for (const std::string& inside : tree.changed) {
        if (matches_any({"*.dist-info", "*/conda-meta/*.json", "*.toml", "*.lock"}, tree.path + inside) &&
            (inside.empty() || inside.ends_with("-info") || inside.ends_with(".json")))
          record->left.push_back({tree.path + inside, landmark_state(path + inside)});
      }
    }
    write_whole(directory + "/" + journal_names::done, step_text(*record));
    disk::remove(started);
    for (size_t i = 0; i < record->trees.size(); ++i) prune_saved(saved_tree(directory, i), record->trees[i].changed);
  });
}

Result<void> Journal::undo(int step) const {
  const std::string directory = directory_of(step);
  std::string file = step_file(directory).value_or("");
  const auto record = read_step(file);
  if (!record) return failure_of(record);
  const auto placed = [&](const std::string& path) { return (disk::path(root_) / path).lexically_normal().string(); };
  const std::string state = paths::name(file);
  for (const Landmark& landmark : state == journal_names::done ? record->left : std::vector<Landmark>()) {
    if (landmark_state(placed(landmark.path)) != landmark.state) {
      return fail(
          "{} has changed since the fix, so to undo that would mix two installs; remove {} to keep things as they are",
          placed(landmark.path), directory);
    }
  }
  return changing_files([&] {
    // Neither change needs room on the disk.
    if (state != journal_names::started) disk::remove(directory + "/" + journal_names::started);
    if (state == journal_names::done) disk::rename(file, directory + "/" + journal_names::undoing);
    if (state == journal_names::done) file = directory + "/" + journal_names::undoing;
    for (size_t i = record->trees.size(); i-- > 0;) {
      const std::string tree = placed(record->trees[i].path);
      const std::string saved = saved_tree(directory, i);
      restore_paths(tree, saved,
                    state == journal_names::started ? changed_paths(tree, saved) : record->trees[i].changed);
    }
    disk::remove(file);
    disk::remove_all(directory);
  });
}

}  // namespace gpuprep
