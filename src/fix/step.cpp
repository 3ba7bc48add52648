#include "fix/step.h"

#include "base/json.h"
#include "fix/heartbeat.h"
#include "fs/real.h"

namespace gpuprep {
namespace {

constexpr int journal_format = 2;
constexpr size_t step_limit_bytes = size_t{256} << 20U;

/// Paths are stored relative to a directory, so that the environment can be moved. An empty path stays empty.
struct StoredPaths {
  std::string base;

  std::string write(const std::string& path) const {
    if (path.empty()) return "";
    const bool is_below = path.starts_with(base) && path.size() > base.size() && path[base.size()] == '/';
    return escaped_path(is_below ? path.substr(base.size() + 1) : disk::path(path).lexically_relative(base).string());
  }
  Json write(const Strings& all) const {
    Json list = Json::array();
    for (const std::string& path : all) list.push_back(write(path));
    return list;
  }
  std::string read(const SavedJson& stored) const {
    const auto text = stored.get<std::string>();
    return text.empty() ? "" : placed_in(base, percent_decoded(text));
  }
  Strings read_all(const SavedJson& stored) const {
    Strings all;
    for (const SavedJson& one : stored) all.push_back(read(one));
    return all;
  }
};

Json ownership_json(const Ownership& owner) { return Json::array({owner.mode, owner.user, owner.group}); }

Ownership read_ownership(const SavedJson& stored) { return {stored.at(0), stored.at(1), stored.at(2)}; }

bool names_a_path(KeptItem::Reason reason) { return reason != KeptItem::Reason::not_planned; }

/// `Json` finds a key by a linear search, so the long tables are arrays.
Json snapshot_json(const Snapshot& snapshot, const StoredPaths& in_root, const StoredPaths& in_step) {
  Json files = Json::array();
  for (const auto& [path, file] : snapshot.files) {
    files.push_back(
        Json::array({in_root.write(path), in_step.write(file.copy), file.size_bytes, file.modified_nanoseconds}));
  }
  Json directories = Json::array();
  for (const auto& [path, owner] : snapshot.directories)
    directories.push_back(Json::array({in_root.write(path), ownership_json(owner)}));
  return {{"files", std::move(files)}, {"directories", std::move(directories)}};
}

Snapshot read_snapshot(const SavedJson& stored, const StoredPaths& in_root, const StoredPaths& in_step) {
  Snapshot snapshot;
  for (const SavedJson& row : stored.at("files"))
    snapshot.files[in_root.read(row.at(0))] = {in_step.read(row.at(1)), row.at(2), row.at(3)};
  for (const SavedJson& row : stored.at("directories"))
    snapshot.directories[in_root.read(row.at(0))] = read_ownership(row.at(1));
  snapshot.ended_nanoseconds = Heartbeat::end_of_installer(in_step.base);
  return snapshot;
}

JournalStep read_current_format(const SavedJson& stored, JournalStep step) {
  // A project's files lie beside its environment, so they are found only by the name that the environment had.
  std::error_code gone;
  const std::string former_root = percent_decoded(stored.at("root").get<std::string>());
  if (disk::equivalent(former_root, step.root, gone)) step.root = former_root;
  const StoredPaths in_root{step.root};
  const StoredPaths in_step{step.directory};
  stored.at("commands").get_to(step.commands);
  step.sites = in_root.read_all(stored.at("sites"));
  step.downloads = in_root.read_all(stored.at("downloads"));
  step.records = in_root.read_all(stored.at("records"));
  step.half_written = in_root.read_all(stored.at("half_written"));
  for (const SavedJson& one : stored.at("packages"))
    step.packages.push_back({one.at("name"), one.at("conda"), one.at("from"), one.at("to")});
  for (const SavedJson& one : stored.at("files")) {
    FileChange& change = step.files.emplace_back(FileChange{in_root.read(one.at("path"))});
    FieldReader::read(one.at("role"), change.role);
    change.before = in_step.read(one.at("before"));
    one.at("after").get_to(change.after);
    if (one.contains("written")) change.written = in_step.read(one.at("written"));
  }
  for (const SavedJson& row : stored.at("directories")) {
    auto& owner = step.directories[in_root.read(row.at(0))];
    if (!row.at(1).is_null()) owner = read_ownership(row.at(1));
  }
  for (const SavedJson& one : stored.at("kept")) {
    KeptItem& item = step.kept.emplace_back();
    FieldReader::read(one.at("reason"), item.reason);
    item.what = names_a_path(item.reason) ? in_root.read(one.at("what")) : one.at("what").get<std::string>();
  }
  if (!stored.at("snapshot").is_null()) step.snapshot = read_snapshot(stored.at("snapshot"), in_root, in_step);
  return step;
}

}  // namespace

Result<JournalStep> read_step(const std::string& root, const std::string& directory, const std::string& file) {
  const std::string path = directory + "/" + file;
  const auto text = real_filesystem().read(path, step_limit_bytes);
  if (!text) return failure_of(text);
  try {
    const SavedJson stored = SavedJson::parse(*text);
    if (stored.at("format") == journal_format) return read_current_format(stored, {directory, root});
    if (stored.at("format") == 1) return read_step_format_1(stored, {directory, root}, file);
    return fail("{} is in a later format than {}; undo it with the gpuprep that made it", path, journal_format);
  } catch (const SavedJson::exception&) {
    return fail("{} is damaged, so its step cannot be undone", path);
  } catch (const disk::filesystem_error& error) {
    return fail_system("read", error.path1().string(), error.code().value());
  }
}

std::string step_text(const JournalStep& step) {
  const StoredPaths in_root{step.root};
  const StoredPaths in_step{step.directory};
  Json packages = Json::array();
  for (const PackageChange& one : step.packages)
    packages.push_back({{"name", one.name}, {"conda", one.conda}, {"from", one.from}, {"to", one.to}});
  Json files = Json::array();
  for (const FileChange& change : step.files) {
    Json& stored = files.emplace_back(Json{{"path", in_root.write(change.path)},
                                           {"role", FieldWriter::write(change.role)},
                                           {"before", in_step.write(change.before)},
                                           {"after", change.after}});
    if (!change.written.empty()) stored["written"] = in_step.write(change.written);
  }
  Json directories = Json::array();
  for (const auto& [path, owner] : step.directories)
    directories.push_back(Json::array({in_root.write(path), owner ? ownership_json(*owner) : Json()}));
  Json kept = Json::array();
  for (const KeptItem& item : step.kept) {
    kept.push_back({{"reason", FieldWriter::write(item.reason)},
                    {"what", names_a_path(item.reason) ? in_root.write(item.what) : item.what}});
  }
  Json stored{{"format", journal_format},
              {"root", escaped_path(step.root)},
              {"commands", step.commands},
              {"sites", in_root.write(step.sites)},
              {"downloads", in_root.write(step.downloads)},
              {"packages", std::move(packages)},
              {"kept", std::move(kept)},
              {"records", in_root.write(step.records)},
              {"half_written", in_root.write(step.half_written)},
              {"files", std::move(files)},
              {"directories", std::move(directories)}};
  stored["snapshot"] = step.snapshot ? snapshot_json(*step.snapshot, in_root, in_step) : Json();
  return dump(stored, false);
}

std::string escaped_path(std::string_view path) {
  std::string text;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    text += byte >= 0x80 || c == '%' ? formatted("%{:02X}", byte) : std::string(1, c);
  }
  return text;
}

}  // namespace gpuprep
