// Sources: the OCI image specification, Docker's image specification 1.3, and pkg/sif in Apptainer's SIF library.
#include "launch/image.h"

#include <unistd.h>

#include <cstring>

#include "base/json.h"
#include "base/units.h"
#include "fs/real.h"
#include "fs/rooted.h"

namespace gpuprep {
namespace {

constexpr size_t manifest_limit_bytes = size_t{4} << 20U;
constexpr size_t layer_limit = 500;
constexpr int index_depth_limit = 4;

struct ImageParts {
  std::string config;
  Strings layers;
};

/// Throws if the file is missing, too long, or not JSON.
SavedJson manifest_json(const Filesystem& archive, const std::string& path) {
  const auto text = archive.read(path, manifest_limit_bytes);
  if (!text)
    throw std::runtime_error(
        formatted("its {} is absent, or longer than {}", path, format_bytes(manifest_limit_bytes)));
  return SavedJson::parse(*text);
}

std::string blob_of(const SavedJson& descriptor) {
  return "blobs/" + replace_all(descriptor.at("digest").get<std::string>(), ":", "/");
}

ImageParts oci_parts(const Filesystem& archive, const std::string& cpu) {
  SavedJson manifest = manifest_json(archive, "index.json");
  for (int depth = 0; depth < index_depth_limit && manifest.contains("manifests"); ++depth) {
    std::vector<SavedJson> present;
    std::vector<SavedJson> native;
    for (const SavedJson& one : manifest["manifests"]) {
      const std::string architecture = one.value("platform", SavedJson::object()).value("architecture", "");
      if (architecture == "unknown" || !archive.exists(blob_of(one)) ||
          (!present.empty() && blob_of(present[0]) == blob_of(one)))
        continue;
      present.push_back(one);
      if (architecture == (cpu == "aarch64" ? "arm64" : "amd64")) native.push_back(one);
    }
    const std::vector<SavedJson>& chosen = native.empty() ? present : native;
    if (chosen.size() != 1)
      throw std::runtime_error(formatted("it holds {}; save one", counted(chosen.size(), "image")));
    manifest = manifest_json(archive, blob_of(chosen.front()));
  }
  ImageParts parts{blob_of(manifest.at("config")), {}};
  for (const SavedJson& layer : manifest.at("layers")) parts.layers.push_back(blob_of(layer));
  return parts;
}

ImageParts docker_parts(const Filesystem& archive) {
  const SavedJson images = manifest_json(archive, "manifest.json");
  if (images.is_array() && images.size() != 1)
    throw std::runtime_error(formatted("it holds {}; save one", counted(images.size(), "image")));
  return {images.at(0).at("Config"), images.at(0).at("Layers")};
}

ImageConfig oci_config(const SavedJson& saved) {
  ImageConfig config;
  Strings entries;
  if (!saved.contains("config")) return config;
  const FieldReader field{saved["config"]};
  field("Env", entries);
  field("Entrypoint", config.entry_point);
  field("Cmd", config.command);
  field("WorkingDir", config.directory);
  if (!config.directory.starts_with('/')) config.directory = "/";
  config.variables = Environment(Strings(entries.rbegin(), entries.rend()));
  return config;
}

Result<UnpackedImage> unpack_layers(const std::string& directory, bool is_copy, const std::string& cpu,
                                    Unpacker& unpacker, const std::function<void(const std::string&)>& progress) {
  const RootedFilesystem archive(real_filesystem(), directory);
  UnpackedImage image;
  ImageParts parts;
  if (!archive.exists("manifest.json") && !archive.exists("index.json"))
    return fail("it has neither manifest.json nor index.json; for a root file system, unpack it and use --root");
  try {
    parts = archive.exists("manifest.json") ? docker_parts(archive) : oci_parts(archive, cpu);
    image.config = oci_config(manifest_json(archive, parts.config));
  } catch (const SavedJson::exception&) {
    return fail("its manifest or configuration is damaged");
  } catch (const std::runtime_error& error) {
    return fail("{}", error.what());
  }
  if (parts.layers.size() > layer_limit) return fail("it has more than {} layers", layer_limit);
  const auto root = unpacker.directory("root");
  if (!root) return failure_of(root);
  for (auto layer = parts.layers.begin(); layer != parts.layers.end(); ++layer) {
    const std::string name = formatted("layer {} of {}", layer - parts.layers.begin() + 1, parts.layers.size());
    if (!archive.is_file(*layer)) return fail("{} is absent", name);
    progress(formatted("unpacking {} ({})", name, format_bytes(archive.status(*layer)->size_bytes)));
    const std::string file = real_filesystem().real_path(directory) + archive.real_path(*layer);
    const auto applied = unpacker.directory("layer").and_then([&](const std::string& into) {
      return unpacker.untar(file, into).and_then([&] { return Unpacker::apply_layer(into, *root); });
    });
    if (!applied) return fail("{}: {}", name, applied.error().message);
    const auto same = [&](const std::string& later) { return archive.real_path(later) == archive.real_path(*layer); };
    if (is_copy && std::none_of(layer + 1, parts.layers.end(), same)) unlink(file.c_str());
  }
  image.root = *root;
  return image;
}

template <typename Number>
Number number_at(std::string_view bytes, size_t offset) {
  Number number = 0;
  if (offset + sizeof number <= bytes.size()) std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

Result<uint64_t> sif_root_offset(const std::string& path) {
  constexpr size_t descriptor_bytes = 585;
  constexpr uint64_t descriptor_limit = 4096;
  const auto read = real_filesystem().open_parts(path);
  if (!read) return failure_of(read);
  const std::string header = (*read)(0, 128);
  for (uint64_t i = 0; i < std::min(number_at<uint64_t>(header, 88), descriptor_limit); ++i) {
    const std::string one = (*read)(number_at<uint64_t>(header, 96) + i * descriptor_bytes, descriptor_bytes);
    const bool is_partition = number_at<uint32_t>(one, 0) == 0x4004 && number_at<uint8_t>(one, 4) != 0;
    if (!is_partition || number_at<uint32_t>(one, 205) != 2) continue;  // 2 is the primary system partition.
    if (number_at<uint32_t>(one, 201) != 1) return fail("its root is not a plain SquashFS");
    const auto offset = number_at<uint64_t>(one, 17);
    if ((*read)(offset + number_at<uint64_t>(one, 25) - 1, 1).empty()) return fail("it is cut short");
    return offset;
  }
  return fail("it is a SIF with no root partition");
}

/// Expands `$NAME`, `${NAME}` and `${NAME:-default}`, and removes the quotes.
std::string shell_value(std::string_view text, const Environment& variables) {
  constexpr size_t limit_bytes = 65536;
  std::string value;
  while (!text.empty() && value.size() < limit_bytes) {
    const size_t dollar = std::min(text.find('$'), text.size());
    value += join(words(text.substr(0, dollar), "\"'"), "");
    text.remove_prefix(std::min(dollar + 1, text.size()));
    const bool braced = text.starts_with('{');
    const size_t end = braced ? text.find('}') : text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    const std::string_view inside = text.substr(0, end).substr(braced ? 1 : 0);
    const std::string own = variables.text(inside.substr(0, inside.find(':')));
    value += own.empty() ? join(words(text_after(inside, ":-").value_or(""), "\"'"), "") : own;
    text.remove_prefix(std::min(std::min(end, text.size()) + (braced ? 1 : 0), text.size()));
  }
  return value;
}

/// A SIF sets its variables in shell scripts. Only their plain assignments are read.
ImageConfig sif_config(const std::string& root) {
  const RootedFilesystem files(real_filesystem(), root);
  ImageConfig config{.variables = {}, .is_sif = true};
  config.variables.set("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  for (const std::string& name : files.names_in("/.singularity.d/env")) {
    if (!name.starts_with("10-") && !name.starts_with("90-") && !name.starts_with("91-")) continue;
    for (const std::string& line : split(files.read("/.singularity.d/env/" + name).value_or(""), "\n")) {
      const std::string_view assignment = trim(text_after(line, "export ").value_or(line));
      const std::string key(assignment.substr(0, assignment.find('=')));
      if (!trim(line).starts_with('#') && key.size() < assignment.size() && !contains(key, " "))
        config.variables.set(key, shell_value(assignment.substr(key.size() + 1), config.variables));
    }
  }
  const std::string script = files.read("/.singularity.d/runscript").value_or("");
  for (const auto& [marker, list] :
       {std::pair{"\nOCI_ENTRYPOINT=", &config.entry_point}, {"\nOCI_CMD=", &config.command}}) {
    const Strings quoted = split(trim(text_after(script, marker).value_or(""), "'"), "\"");
    for (size_t i = 1; i < quoted.size(); i += 2) list->push_back(quoted[i]);
  }
  return config;
}

}  // namespace

Result<UnpackedImage> unpack_image(const std::string& path, const std::string& cpu, Unpacker& unpacker,
                                   const std::function<void(const std::string&)>& progress) {
  const Filesystem& files = real_filesystem();
  if (files.is_directory(path)) return unpack_layers(path, false, cpu, unpacker, progress);
  const auto start = files.read_start(path, 41);
  if (!start) return fail("{}", std::generic_category().message(start.error().system_code));
  const auto into = unpacker.directory("archive");
  if (!into) return failure_of(into);
  progress(formatted("unpacking {} ({})", path, format_bytes(files.status(path).value_or(FileStatus()).size_bytes)));
  if (!start->ends_with("SIF_MAGIC"))
    return unpacker.untar(files.absolute(path), *into).and_then([&] {
      return unpack_layers(*into, true, cpu, unpacker, progress);
    });
  return sif_root_offset(path)
      .and_then([&](uint64_t offset) { return unpacker.unsquash(files.absolute(path), offset, *into); })
      .map([&] {
        return UnpackedImage{*into, sif_config(*into)};
      });
}

}  // namespace gpuprep
