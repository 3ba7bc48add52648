#include "python/projects.h"

#include "base/sha256.h"
#include "python/file_list.h"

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

Strings editable_directories(const Python& python, const Filesystem& files) {
  Strings directories;
  for (const Distribution& package : python.packages) {
    const auto origin = files.read(package.record + "/direct_url.json");
    if (const auto directory = origin ? editable_project(*origin) : std::nullopt) directories.push_back(*directory);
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

}  // namespace gpuprep
