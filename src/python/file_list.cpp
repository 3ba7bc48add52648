// Sources: "Recording installed projects" and "Direct URL Data Structure" in the Python packaging specifications.
#include "python/file_list.h"

#include <nlohmann/json.hpp>

#include <istream>

#include "base/units.h"

namespace gpuprep {
namespace {

/// Gives a file's parts to the standard library's readers, up to the limit.
class PartBuffer : public std::streambuf {
 public:
  explicit PartBuffer(const PartReader& read) : read_(read) {}

 private:
  int_type underflow() override {
    offset_ += part_.size();
    part_ = offset_ < FileList::limit_bytes ? read_(offset_, size_t{64} << 10U) : "";
    setg(part_.data(), part_.data(), part_.data() + part_.size());
    return part_.empty() ? traits_type::eof() : traits_type::to_int_type(part_.front());
  }

  const PartReader& read_;
  std::string part_;
  uint64_t offset_ = 0;
};

Result<FileList> within_limits(const PartReader& read, const std::function<Result<FileList>(std::istream&)>& parse) {
  if (!read(FileList::limit_bytes, 1).empty()) return fail("it is longer than {}", format_bytes(FileList::limit_bytes));
  PartBuffer buffer(read);
  std::istream stream(&buffer);
  auto list = parse(stream);
  if (list && list->libraries.size() > FileList::library_limit)
    return fail("it lists more than {} libraries", FileList::library_limit);
  return list;
}

/// Takes `depends` and `files`, and stops before the hashes of the files, which are ten times as long.
struct CondaRecordReader : nlohmann::json_sax<nlohmann::json> {
  FileList list;
  std::string field;
  int depth = 0;
  int lists_left = 2;

  bool key(std::string& name) override {
    if (depth == 1) field = name;
    return true;
  }
  bool string(std::string& value) override {
    if (depth == 2 && field == "files") list.add(value);
    if (depth == 2 && field == "depends") list.depends.push_back(value.substr(0, value.find_first_of(" <>=!~[")));
    return true;
  }
  bool start_object(size_t /*size*/) override { return ++depth < 64; }
  bool start_array(size_t /*size*/) override { return ++depth < 64; }
  bool end_object() override { return --depth >= 0; }
  bool end_array() override { return --depth != 1 || (field != "files" && field != "depends") || --lists_left > 0; }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool parse_error(size_t /*byte*/, const std::string& /*token*/, const nlohmann::json::exception& /*why*/) override {
    return false;
  }
};

Result<FileList> add_record(const PartReader& read, FileList list) {
  return within_limits(read, [&](std::istream& stream) -> Result<FileList> {
    std::string buffer(8192, '\0');
    size_t number = 1;
    for (; stream.getline(buffer.data(), static_cast<std::streamsize>(buffer.size())); ++number) {
      // PATH,HASH,SIZE, of which only the path is ever quoted.
      std::string_view line(buffer.data(), static_cast<size_t>(stream.gcount()) - (stream.eof() ? 0 : 1));
      line = trim(number == 1 && line.starts_with("\xef\xbb\xbf") ? line.substr(3) : line);
      if (line.empty()) continue;
      const bool quoted = line.starts_with('"');
      const size_t hash = line.find(',', quoted ? line.find("\",") : 0);
      const size_t size = line.rfind(',');
      if (hash == 0 || hash >= size || line.find_first_of(std::string_view("\0\r", 2)) != std::string_view::npos)
        return fail("line {} is not PATH,HASH,SIZE in UTF-8", number);
      const auto size_bytes = parse_integer<uint64_t>(line.substr(size + 1));
      if (quoted && hash >= 2) {
        list.add(replace_all(line.substr(1, hash - 2), "\"\"", "\""), size_bytes);
      } else {
        list.add(line.substr(0, hash), size_bytes);
      }
    }
    if (!stream.eof()) return fail("line {} is longer than any path", number);
    return std::move(list);
  });
}

Result<FileList> add_conda_record(const PartReader& read, FileList list) {
  return within_limits(read, [&](std::istream& stream) -> Result<FileList> {
    CondaRecordReader reader;
    reader.list = std::move(list);
    if (!nlohmann::json::sax_parse(stream, &reader) && reader.lists_left > 0) return fail("its JSON is damaged");
    return std::move(reader.list);
  });
}

}  // namespace

void FileList::add(std::string_view path, std::optional<uint64_t> size_bytes) {
  if (all_paths) all_paths->emplace_back(path);
  if (path.ends_with(".py")) {
    if (script_count++ < scripts_kept) scripts.emplace_back(path);
  } else if (path.ends_with(".dist-info/METADATA")) {
    if (dist_info.empty() || path.size() < dist_info.size()) dist_info = paths::parent(path);
  } else if (path.ends_with(".dist-info/direct_url.json")) {
    has_origin = true;
  } else if (const std::string_view stem = trim(path.substr(path.rfind('/') + 1), "0123456789.");
             stem.ends_with(".so") && libraries.size() <= library_limit) {
    libraries.push_back({std::string(path), size_bytes});
  }
}

Result<FileList> read_record(const PartReader& read) { return add_record(read, {}); }

Result<FileList> read_conda_record(const PartReader& read) { return add_conda_record(read, {}); }

Result<Strings> read_listed_paths(const PartReader& read, bool conda) {
  FileList empty;
  empty.all_paths.emplace();
  return (conda ? add_conda_record : add_record)(read, empty).map([](FileList list) {
    return *std::move(list.all_paths);
  });
}

void add_package_files(const CachedFilesystem& files, const std::string& site, const std::string& package,
                       FileList& list, Strings& listed) {
  constexpr size_t directory_limit = 4096;
  const std::string directory = site + "/" + package;
  // A directory of libraries is often no package itself.
  const bool holds_code = files.exists(directory + "/__init__.py") || has(Strings{"lib", "_C"}, paths::name(package));
  if (!holds_code || listed.size() > directory_limit || files.link_target(directory)) return;
  listed.push_back(directory + "/");
  for (const std::string& name : files.entries(directory)) {
    list.add(package + "/" + name);
    if (!contains(name, ".")) add_package_files(files, site, package + "/" + name, list, listed);
  }
}

std::optional<std::string> editable_project(std::string_view direct_url) {
  using Pointer = nlohmann::json::json_pointer;
  const auto origin = nlohmann::json::parse(direct_url, nullptr, false);
  const Pointer editable("/dir_info/editable");
  if (!origin.contains(editable) || origin[editable] != true || !origin.value("url", origin).is_string())
    return std::nullopt;
  const std::string url = origin["url"];
  if (!url.starts_with("file://")) return std::nullopt;
  std::string path;
  for (size_t i = 7; i < url.size(); ++i) {
    const auto escaped = url[i] == '%' ? parse_integer<uint8_t>(url.substr(i + 1, 2), 16) : std::nullopt;
    path += escaped ? static_cast<char>(*escaped) : url[i];
    if (escaped) i += 2;
  }
  return path;
}

}  // namespace gpuprep
