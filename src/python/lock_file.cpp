// Sources: pip's "Requirements File Format", the pylock.toml specification, and files that uv 0.13 and Poetry 2 wrote.
#include "python/lock_file.h"

#include <set>

#include "base/encoding.h"
#include "knowledge/toml_json.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

constexpr size_t included_files_limit = 100;

struct RequirementsText {
  std::vector<Requirement> wanted;
  std::vector<Requirement> constraints;
  Strings indexes;
  Strings files;
};

Result<std::string> read_lock_text(const Filesystem& files, const std::string& path) {
  return files.read(path, LockFile::limit_bytes).and_then(as_utf8).map_error([&](const Error& error) {
    return error.system_code == EILSEQ ? Error{formatted("{} is not text", path), EINVAL} : error;
  });
}

/// Joins continued lines and removes comments. Each result comes with the number of its first line.
std::vector<std::pair<size_t, std::string>> logical_lines(const std::string& text) {
  std::vector<std::pair<size_t, std::string>> lines;
  bool continued = false;
  size_t number = 0;
  for (const std::string& raw : split(replace_all(text, "\r\n", "\n"), "\r\n")) {
    const std::string spaced = " " + replace_all(raw, "\t", " ");
    std::string_view line = trim(std::string_view(spaced).substr(0, spaced.find(" #")));
    ++number;
    if (!std::exchange(continued, line.ends_with('\\'))) lines.emplace_back(number, "");
    line.remove_suffix(continued ? 1 : 0);
    lines.back().second.append(" ").append(line);
  }
  return lines;
}

/// A line that is not understood could be anything, such as a password. It is quoted only if it is a name and a
/// release.
std::string bad_line_words(const std::string& line) {
  const size_t sign = line.find_first_of("=<>~!/:@ ");
  const bool is_release = sign != std::string::npos && line.size() <= 80 && contains(line.substr(sign), ".") &&
                          line.find_first_not_of("=<>~!,.* 0123456789", sign) == std::string::npos;
  return is_release ? "`" + line + "`" : "this line";
}

Result<void> read_requirements(const Filesystem& files, const std::string& path, bool constrains,
                               RequirementsText& into) {
  if (has(into.files, files.real_path(path))) return {};
  if (into.files.size() == included_files_limit)
    return fail("{} is one of more than {} files", path, included_files_limit);
  into.files.push_back(files.real_path(path));
  const auto text = read_lock_text(files, path);
  if (!text) return failure_of(text);
  for (const auto& [number, whole] : logical_lines(*text)) {
    const std::string line(trim(whole));
    if (line.starts_with('-')) {
      const size_t end = line.starts_with("--") ? std::min(line.find_first_of(" ="), line.size()) : 2;
      const std::string option = lower(line.substr(0, end));
      const std::string value(trim(line.substr(std::min(end, line.size())), " =\"'"));
      if (has(Strings{"-i", "--index-url", "--extra-index-url", "-f", "--find-links"}, option))
        into.indexes.push_back(value);
      if (!has(Strings{"-r", "--requirement", "-c", "--constraint"}, option)) continue;
      if (contains(value, "://"))
        return fail("{}:{}: `{}` names a URL, and gpuprep reads only local files", path, number, option);
      const bool is_constraint = constrains || option == "-c" || option == "--constraint";
      auto read = read_requirements(files, value.starts_with('/') ? value : paths::parent(path) + "/" + value,
                                    is_constraint, into);
      if (!read) return read;
    } else if (auto requirement = Requirement::parse(line.substr(0, line.find(" --")))) {
      (constrains ? into.constraints : into.wanted).push_back(std::move(*requirement));
    } else if (line.ends_with(".whl")) {
      const std::string file = paths::name(line);
      into.wanted.push_back({.name = package_name(file.substr(0, file.find('-'))), .url = line});
    } else if (!line.empty() && !line.starts_with('.') && !contains(line.substr(0, line.find(' ')), "/")) {
      return fail("{}:{}: {} is not a requirement", path, number, bad_line_words(line));
    }
  }
  return {};
}

Result<std::vector<LockedPackage>> required_packages(const RequirementsText& text, const WheelPlatform& platform) {
  std::map<std::string, LockedPackage> by_name;
  for (const auto* group : {&text.wanted, &text.constraints}) {
    for (const Requirement& one : *group) {
      if (!one.applies(platform)) continue;
      LockedPackage& package =
          by_name.try_emplace(one.name, LockedPackage{one.name, {}, {}, text.indexes}).first->second;
      const auto pin = one.pinned();
      if (pin && package.version && !one.allows(*package.version))
        return fail("it pins {} to both {} and {}", one.name, *package.version, *pin);
      if (!package.version) package.version = pin;
      append(package.extras, one.extras);
    }
    // A constraint installs nothing by itself.
    if (group == &text.wanted) continue;
    std::set<std::string> wanted;
    for (const Requirement& one : text.wanted) wanted.insert(one.name);
    std::erase_if(by_name, [&](const auto& entry) { return !wanted.contains(entry.first); });
  }
  std::vector<LockedPackage> packages;
  packages.reserve(by_name.size());
  for (auto& [name, package] : by_name) packages.push_back(std::move(package));
  return packages;
}

bool marker_holds(const std::string& marker, const WheelPlatform& platform) {
  return Requirement{.name = "", .marker = marker}.applies(platform);
}

LockedPackage locked_entry(const SavedJson& entry) {
  const SavedJson& source = value_at(entry, {"source"});
  LockedPackage package{package_name(string_at(entry, "name"))};
  const bool elsewhere = entry.contains("vcs") || entry.contains("directory") || entry.contains("archive") ||
                         (!source.is_null() && !source.contains("registry") && string_at(source, "type") != "legacy");
  if (!elsewhere && !string_at(entry, "version").empty()) package.version = lower(string_at(entry, "version"));
  return package;
}

/// pylock.toml and poetry.lock list each package with the marker under which it is installed.
std::vector<LockedPackage> listed_packages(const SavedJson& entries, const WheelPlatform& platform) {
  std::vector<LockedPackage> packages;
  for (const SavedJson& entry : entries) {
    const std::string marker =
        string_at(entry, "marker") + string_at(entry, "markers") + string_at(value_at(entry, {"markers"}), "main");
    if (value_at(entry, {"optional"}) != true && marker_holds(marker, platform))
      packages.push_back(locked_entry(entry));
  }
  return packages;
}

/// uv.lock has the markers on the edges between packages, so it is walked from the project's own.
std::vector<LockedPackage> reached_packages(const SavedJson& entries, const WheelPlatform& platform) {
  std::multimap<std::string, const SavedJson*> by_name;
  std::vector<const SavedJson*> edges;
  const auto follow = [&](const SavedJson& list) {
    for (const SavedJson& edge : list) edges.push_back(&edge);
  };
  for (const SavedJson& entry : entries) {
    by_name.emplace(string_at(entry, "name"), &entry);
    const SavedJson& source = value_at(entry, {"source"});
    if (!source.contains("virtual") && !source.contains("editable")) continue;
    follow(value_at(entry, {"dependencies"}));
    follow(value_at(entry, {"dev-dependencies", "dev"}));
  }
  std::set<std::pair<const SavedJson*, std::string>> reached;
  std::vector<LockedPackage> packages;
  while (!edges.empty()) {
    const SavedJson& edge = *edges.back();
    edges.pop_back();
    if (!marker_holds(string_at(edge, "marker"), platform)) continue;
    for (auto [one, end] = by_name.equal_range(string_at(edge, "name")); one != end; ++one) {
      const SavedJson& entry = *one->second;
      if (edge.contains("version") && (edge["version"] != value_at(entry, {"version"}) ||
                                       value_at(edge, {"source"}) != value_at(entry, {"source"})))
        continue;
      if (reached.emplace(&entry, "").second) {
        packages.push_back(locked_entry(entry));
        follow(value_at(entry, {"dependencies"}));
      }
      for (const SavedJson& extra : value_at(edge, {"extra"})) {
        if (extra.is_string() && reached.emplace(&entry, extra).second)
          follow(value_at(entry, {"optional-dependencies", string_of(extra)}));
      }
    }
  }
  return packages;
}

}  // namespace

Result<LockFile> LockFile::read(const Filesystem& files, const std::string& path) {
  const auto text = read_lock_text(files, path);
  if (!text) return failure_of(text);
  if (!contains(*text, "[[package") && !contains(*text, "lock-version")) {
    const auto listed = std::make_shared<RequirementsText>();
    if (const auto read = read_requirements(files, path, false, *listed); !read) return failure_of(read);
    if (listed->wanted.empty()) return fail("{} lists no packages", path);
    return LockFile{"", [listed](const WheelPlatform& platform) { return required_packages(*listed, platform); }};
  }
  auto parsed = toml_as_json(*text);
  if (!parsed) return fail("{}:{}", path, parsed.error().message);
  const auto document = std::make_shared<const SavedJson>(std::move(*parsed));
  const SavedJson& metadata = value_at(*document, {"metadata"});
  const bool is_uvs = document->contains("package") && !metadata.contains("lock-version");
  const char* const key = document->contains("package") ? "package" : "packages";
  Strings names;
  for (const SavedJson& entry : value_at(*document, {key})) names.push_back(package_name(string_at(entry, "name")));
  return LockFile{string_at(*document, "requires-python") + string_at(metadata, "python-versions"),
                  [document, is_uvs, key](const WheelPlatform& platform) -> Result<std::vector<LockedPackage>> {
                    const SavedJson& entries = value_at(*document, {key});
                    return is_uvs ? reached_packages(entries, platform) : listed_packages(entries, platform);
                  },
                  std::move(names)};
}

}  // namespace gpuprep
