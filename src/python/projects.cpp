#include "python/projects.h"

#include "base/sha256.h"
#include "knowledge/toml_json.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

bool is_poetry_project(const std::string& directory, const Filesystem& files) {
  return files.exists(directory + "/poetry.lock") && files.exists(directory + "/pyproject.toml");
}

/// Poetry names a cached environment NAME-HASH-py3.N. HASH is the first eight characters of the URL-safe base64 of the
/// SHA-256 of the project's real path. Source: `EnvManager.generate_env_name` in Poetry 2.5.
std::string poetry_path_hash(const std::string& real_path) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  const auto digest = sha256(real_path);
  uint64_t bits = 0;
  for (size_t i = 0; i < 6; ++i) bits = bits << 8U | digest[i];
  std::string hash;
  for (size_t i = 0; i < 8; ++i) hash += digits[(bits >> (42 - 6 * i)) & 63U];
  return hash;
}

/// A file that cannot be read or parsed has no settings.
SavedJson read_poetry_settings(const std::string& path, const Filesystem& files) {
  return files.read(path).and_then(toml_as_json).value_or(SavedJson());
}

/// A variable wins over the project's poetry.toml, and that over the user's settings. Source: Poetry's "Configuration".
std::string poetry_environments_directory(const std::string& project, const Environment& environment,
                                          const Filesystem& files) {
  const std::string home = environment.text("HOME");
  const auto own_directory = [&](const char* variable, const char* usual) {
    return (environment.text(variable).empty() ? home + usual : environment.text(variable)) + "/pypoetry";
  };
  const std::string settings =
      environment.get("POETRY_CONFIG_DIR").value_or(own_directory("XDG_CONFIG_HOME", "/.config")) + "/config.toml";
  const SavedJson of_project = read_poetry_settings(project + "/poetry.toml", files);
  const SavedJson of_user = read_poetry_settings(settings, files);
  const auto setting = [&](const char* variable, const Strings& keys, const std::string& usual) {
    std::string value = environment.text(variable);
    if (value.empty()) value = string_of(value_at(of_project, keys));
    if (value.empty()) value = string_of(value_at(of_user, keys));
    if (value.starts_with("~/")) value.replace(0, 1, home);
    return value.empty() ? usual : value;
  };
  const std::string cache = setting("POETRY_CACHE_DIR", {"cache-dir"}, own_directory("XDG_CACHE_HOME", "/.cache"));
  const std::string path = replace_all(
      setting("POETRY_VIRTUALENVS_PATH", {"virtualenvs", "path"}, cache + "/virtualenvs"), "{cache-dir}", cache);
  return path.starts_with('/') ? path : project + "/" + path;
}

Strings editable_directories(const Python& python, const Filesystem& files) {
  Strings directories;
  for (const Distribution& package : python.packages) {
    const auto origin = read_direct_url(files, package);
    if (origin && origin->editable_project) directories.push_back(*origin->editable_project);
  }
  return directories;
}

}  // namespace

std::string pixi_manifest(const std::string& prefix, const Filesystem& files) {
  if (!paths::parent(prefix).ends_with("/.pixi/envs")) return "";
  const std::string project = paths::parent(paths::parent(paths::parent(prefix)));
  for (const char* name : {"/pixi.toml", "/pyproject.toml"}) {
    if (files.exists(project + name)) return project + name;
  }
  return "";
}

std::string uv_manifest(const std::string& prefix, const Environment& environment, const Filesystem& files) {
  const std::string named = environment.get("UV_PROJECT_ENVIRONMENT").value_or(".venv");
  const std::string project = named.starts_with('/') ? files.working_directory() : paths::parent(prefix);
  const bool is_its = files.normalized(named.starts_with('/') ? named : project + "/" + named) == prefix;
  return is_its && files.exists(project + "/uv.lock") && files.exists(project + "/pyproject.toml")
             ? project + "/pyproject.toml"
             : "";
}

std::string poetry_manifest(const Python& python, Strings directories, const Filesystem& files) {
  const std::string name = paths::name(python.prefix);
  if (name == ".venv") {
    const std::string project = paths::parent(python.prefix);
    return is_poetry_project(project, files) ? project + "/pyproject.toml" : "";
  }
  if (!matches("*-*-py3.*", name)) return "";
  directories.push_back(files.working_directory());
  append(directories, editable_directories(python, files));
  for (const std::string& start : directories) {
    std::string directory = files.real_path(files.absolute(start));
    for (; directory.starts_with('/') && directory != "/"; directory = paths::parent(directory)) {
      if (contains(name, "-" + poetry_path_hash(directory) + "-py3.") && is_poetry_project(directory, files))
        return directory + "/pyproject.toml";
    }
  }
  return "";
}

std::string cached_poetry_environment(const std::string& project, const Environment& environment,
                                      const Filesystem& files) {
  if (!is_poetry_project(project, files)) return "";
  const std::string directory = poetry_environments_directory(project, environment, files);
  const std::string mark = "-" + poetry_path_hash(files.real_path(files.absolute(project))) + "-py";
  const SavedJson choices = read_poetry_settings(directory + "/envs.toml", files);
  std::string newest;
  std::optional<Version> newest_python;
  for (const std::string& name : files.names_in(directory)) {
    const size_t start = name.rfind(mark);
    if (start == std::string::npos) continue;
    const std::string python = name.substr(start + mark.size());
    // `poetry env use` notes its choice under the name without the Python.
    const std::string stem = name.substr(0, name.rfind("-py"));
    if (string_of(value_at(choices, {stem, "minor"})) == python) return directory + "/" + name;
    if (Version::parse(python) <= newest_python) continue;
    newest_python = Version::parse(python);
    newest = directory + "/" + name;
  }
  return newest;
}

}  // namespace gpuprep
