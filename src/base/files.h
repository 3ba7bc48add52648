#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/result.h"
#include "base/text.h"

/// The seam to the file system. Nothing here blocks on a FIFO.
namespace gpuprep::files {

enum class Kind { regular, directory, fifo, other };

struct Identity {
  uint64_t device = 0;
  uint64_t inode = 0;
  auto operator<=>(const Identity&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Status {
  Kind kind = Kind::other;
  Identity identity;
  uint64_t size_bytes = 0;
  uint32_t owner = 0;
  uint32_t permissions = 0;
  int64_t modified_seconds = 0;
};

/// Follows links.
Result<Status> status(const std::string& path);
bool exists(const std::string& path);
bool is_directory(const std::string& path);
bool is_file(const std::string& path);
bool is_executable(const std::string& path);
bool same_file(const std::string& one, const std::string& other);
/// Whether this user may open the path for reading and writing.
Result<void> check_read_write(const std::string& path);

constexpr size_t default_limit_bytes = size_t{16} << 20U;
/// A whole regular file. One that is longer than the limit is an error.
Result<std::string> read(const std::string& path, size_t limit_bytes = default_limit_bytes);
/// At most the first `count_bytes` of a regular file.
Result<std::string> read_start(const std::string& path, size_t count_bytes);
/// Opens what a user named as input, which may be a pipe. "-" is standard input.
Result<Descriptor> open_input(const std::string& path);
/// The sorted names in a directory; none if it cannot be read.
Strings list(const std::string& directory);

std::optional<std::string> link_target(const std::string& path);
/// With every link resolved, or unchanged if it leads nowhere.
std::string real_path(const std::string& path);
std::string absolute(const std::string& path);
/// Without "." and doubled slashes. A ".." is folded too, unless that would lead to another file.
std::string tidy(const std::string& path);
std::string parent(std::string_view path);
std::string name(std::string_view path);

/// A regular file, mapped read-only.
class Mapping {
 public:
  static Result<Mapping> open(const std::string& path);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::string_view bytes() const { return bytes_; }
  /// Gives back the memory of the pages read so far. They remain readable.
  void shed() const;

 private:
  explicit Mapping(std::string_view bytes) : bytes_(bytes) {}
  std::string_view bytes_;
};

}  // namespace gpuprep::files
