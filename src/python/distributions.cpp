#include "python/distributions.h"

#include <nlohmann/json.hpp>

#include "python/file_list.h"
#include "python/projects.h"
#include "python/requirement.h"

namespace gpuprep {
namespace {

constexpr size_t metadata_read_bytes = 32768;

void read_conda_packages(Python& python, const CachedFilesystem& files) {
  const std::string directory = python.prefix + "/conda-meta";
  for (const std::string& file : files.entries(directory)) {
    Strings fields = split(file, "-");  // NAME-VERSION-BUILD.json
    if (!file.ends_with(".json") || fields.size() < 3) continue;
    const std::string version = fields[fields.size() - 2];
    fields.resize(fields.size() - 2);
    python.packages.push_back({package_name(join(fields, "-")), version, directory + "/" + file, true});
  }
}

/// "cudnn >=8.8,<9.0a0 BUILD", perhaps with options in brackets after the name.
void add_conda_pin(std::map<std::string, std::string>& pins, std::string_view spec) {
  const size_t end = std::min(spec.find_first_of(" [<>=!~"), spec.size());
  const Strings parts = words(text_after(spec, "]").value_or(spec.substr(end)), " ");
  pins.emplace(package_name(spec.substr(0, end)), parts.empty() ? "" : parts[0]);
}

/// Wheels whose names differ only in `-cu12` and the like may write the same files. The sizes tell whose are there.
void mark_intact_wheels(Python& python, const Filesystem& files) {
  for (Distribution& wheel : python.packages) {
    if (wheel.conda || wheel.stem() == wheel.name) continue;
    const auto is_twin = [&](const Distribution& other) {
      return other.name != wheel.name && other.stem() == wheel.stem();
    };
    if (std::none_of(python.packages.begin(), python.packages.end(), is_twin)) continue;
    const auto list = files.open_parts(wheel.record + "/RECORD").and_then(read_record);
    wheel.intact = list && std::all_of(list->libraries.begin(), list->libraries.end(), [&](const ListedFile& file) {
                     const auto status = files.status(paths::parent(wheel.record) + "/" + file.path);
                     return status && status->size_bytes == file.size_bytes;
                   });
  }
}

}  // namespace

std::string package_name(std::string_view name) { return replace_all(replace_all(lower(name), "_", "-"), ".", "-"); }

void read_distributions(Python& python, const Environment& environment, const CachedFilesystem& files,
                        const Strings& project_directories) {
  for (const std::string& directory : python.path) {
    for (const std::string& entry : files.entries(directory)) {
      constexpr std::string_view suffix = ".dist-info";
      const size_t dash = entry.find('-');
      if (!entry.ends_with(suffix) || dash >= entry.size() - suffix.size()) continue;
      python.packages.push_back({package_name(entry.substr(0, dash)),
                                 entry.substr(dash + 1, entry.size() - suffix.size() - dash - 1),
                                 directory + "/" + entry, false});
    }
  }
  mark_intact_wheels(python, files);
  read_conda_packages(python, files);
  if (!python.packages.empty() && python.packages.back().conda) {
    python.installer = Installer::conda;
    const std::string history = files.read_start(python.prefix + "/conda-meta/history", 4096).value_or("");
    const std::string_view command = text_after(history, "# cmd: ", " \n").value_or("");
    python.conda_program = "conda";
    if (command.ends_with("mamba")) python.conda_program = paths::name(command);
    if (environment.get("CONDA_EXE")) python.conda_program = "conda";
    python.project = pixi_manifest(python.prefix, files);
    if (!python.project.empty()) python.conda_program = "pixi";
  } else if (contains(files.read_start(python.prefix + "/pyvenv.cfg", 4096).value_or(""), "\nuv = ")) {
    python.installer = Installer::uv;
    python.project = uv_manifest(python.prefix, environment, files);
  }
  if (python.installer == Installer::conda || !python.project.empty()) return;
  python.project = poetry_manifest(python, project_directories, files);
  if (!python.project.empty()) python.installer = Installer::poetry;
}

std::map<std::string, std::string> parse_pins(std::string_view text, bool conda, Requirements which) {
  std::map<std::string, std::string> pins;
  if (conda) {
    // The list of files that follows is long, so the text is cut and does not parse to its end.
    text = text.substr(0, text.find("\"files\"", text.find("\"depends\"")));
    using Record = nlohmann::json;
    bool depends = false;
    const auto visit = [&](int depth, Record::parse_event_t event, const Record& value) {
      if (depth == 1 && event == Record::parse_event_t::key) depends = value == "depends";
      if (depends && depth == 2 && value.is_string()) add_conda_pin(pins, value.get<std::string>());
      return depends || depth == 0;
    };
    std::ignore = Record::parse(text, visit, false);
    return pins;
  }
  for (const Requirement& one : parse_requirements(text)) {
    if (one.marker.empty() || which == Requirements::all ||
        (which == Requirements::without_extras && !contains(one.marker, "extra")))
      pins.emplace(one.name, join(one.specifiers, ","));
  }
  return pins;
}

std::map<std::string, std::string> read_pins(const Filesystem& files, const Distribution& distribution,
                                             Requirements which) {
  const std::string path = distribution.record + (distribution.conda ? "" : "/METADATA");
  return parse_pins(files.read_start(path, metadata_read_bytes).value_or(""), distribution.conda, which);
}

std::optional<std::string> assigned_value(std::string_view text, std::string_view name) {
  for (const std::string& line : split(text, "\n")) {
    const bool macro = line.starts_with("#define ");
    std::string_view rest = trim(std::string_view(line).substr(macro ? 8 : 0));
    if (!rest.starts_with(name) || rest.find_first_of(" \t:=", name.size()) != name.size()) continue;
    const auto value = macro ? rest.substr(name.size()) : text_after(rest, "=", "#");
    if (!value) continue;
    if (trim(*value) == "None") return std::nullopt;
    return std::string(trim(*value, " \t\r'\""));
  }
  return std::nullopt;
}

bool has_recorded_files(const Filesystem& files, const Distribution& wheel) {
  const Strings lines = words(files.read(wheel.record + "/RECORD").value_or(""), "\r\n");
  return !lines.empty() && std::all_of(lines.begin(), lines.end(), [&](const std::string& line) {
    // PATH,HASH,SIZE. A path with a comma is quoted, and is no module's.
    const std::string path = line.substr(0, line.find(','));
    const bool is_code = path.ends_with(".py") || path.ends_with(".so") || contains(paths::name(path), ".so.");
    return !is_code || path.starts_with('"') || path.starts_with("../") ||
           files.exists(paths::parent(wheel.record) + "/" + path);
  });
}

const Distribution* distribution_in(const Python& python, const std::string& site, const Strings& names) {
  const auto find = [&](bool conda) -> const Distribution* {
    for (const std::string& name : names) {
      for (const Distribution& package : python.packages) {
        const bool beside = conda ? site.starts_with(python.prefix) : paths::parent(package.record) == site;
        if (package.name == name && package.conda == conda && beside) return &package;
      }
    }
    return nullptr;
  };
  const Distribution* wheel = find(false);
  const Distribution* package = find(true);
  // pip may have installed over conda's copy. Otherwise conda's record is the truth, and the wheel's pins are stale.
  const bool replaced =
      package == nullptr || (wheel != nullptr && Version::parse(wheel->version) != Version::parse(package->version));
  return replaced ? wheel : package;
}

}  // namespace gpuprep
