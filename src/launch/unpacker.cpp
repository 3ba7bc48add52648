#include "launch/unpacker.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/process.h"
#include "fs/real.h"

namespace gpuprep {
namespace {

namespace tree = std::filesystem;

constexpr std::array termination_signals{SIGINT, SIGTERM, SIGHUP};
volatile std::sig_atomic_t termination_requested = 0;  // A signal handler can report only through a global.

constexpr uintmax_t disk_reserve_bytes = uintmax_t{1} << 30U;

uintmax_t free_bytes_at(const tree::path& path) {
  std::error_code ignored;
  return tree::space(path, ignored).available;
}

/// Makes a tree readable and removable by this user. An image's permissions assume that root reads it.
void open_to_owner(const tree::path& path) {
  std::error_code ignored;
  const tree::file_status status = tree::symlink_status(path, ignored);
  const tree::perms needed = tree::is_directory(status) ? tree::perms::owner_all : tree::perms::owner_read;
  if (tree::is_symlink(status)) return;
  if ((status.permissions() & needed) != needed) tree::permissions(path, needed, tree::perm_options::add, ignored);
  if (!tree::is_directory(status)) return;
  for (const tree::directory_entry& entry : tree::directory_iterator(path, ignored)) open_to_owner(entry.path());
}

// Source: "Image Layer Filesystem Changeset" in the OCI image specification.
void merge_layer(const tree::path& layer, const tree::path& below) {
  const Strings names = real_filesystem().names_in(layer);
  for (const std::string& name : has(names, ".wh..wh..opq") ? real_filesystem().names_in(below) : Strings())
    tree::remove_all(below / name);
  for (const std::string& name : names) {
    if (name.starts_with(".wh.") && !has(Strings{"", ".", ".."}, name.substr(4)))
      tree::remove_all(below / name.substr(4));
  }
  for (const std::string& name : names) {
    if (name.starts_with(".wh.")) continue;
    const bool is_directory = tree::is_directory(tree::symlink_status(layer / name));
    if (is_directory && tree::is_directory(tree::symlink_status(below / name))) {
      merge_layer(layer / name, below / name);
    } else {
      tree::remove_all(below / name);
      tree::rename(layer / name, below / name);
    }
  }
}

}  // namespace

Unpacker::Unpacker(Environment environment, bool handles_signals) : environment_(std::move(environment)) {
  if (!handles_signals) return;
  termination_requested = 0;
  for (const int number : termination_signals)
    handlers_.push_back(std::signal(number, [](int) { termination_requested = 1; }));
}

Unpacker::~Unpacker() {
  std::error_code ignored;
  if (!path_.empty()) open_to_owner(path_);
  if (!path_.empty()) tree::remove_all(path_, ignored);
  for (size_t i = 0; i < handlers_.size(); ++i) std::ignore = std::signal(termination_signals.at(i), handlers_[i]);
}

Result<std::string> Unpacker::directory(const std::string& name) {
  if (path_.empty()) {
    const std::string place = environment_.text("TMPDIR").empty() ? "/var/tmp" : environment_.text("TMPDIR");
    std::string path = real_filesystem().absolute(place) + "/gpuprep-image-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) return fail_system("make a directory in", place);
    path_ = path;
  }
  const std::string path = path_ + "/" + name;
  if (mkdir(path.c_str(), S_IRWXU) != 0) return fail_system("make", path);
  return path;
}

Result<void> Unpacker::run(const Strings& command) const {
  const auto program = real_filesystem().find_program(command.front(), environment_);
  if (!program) return fail("it takes `{}`, which is not installed", command.front());
  const std::string log = path_ + "/log";
  const Descriptor output(open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!output) return fail_system("write", log);
  // TAR_OPTIONS could turn tar's own checks off.
  const Environment variables(Strings{"PATH=" + environment_.get("PATH").value_or("/usr/bin:/bin"), "LC_ALL=C"});
  Descriptor lifeline;
  const auto started = start_tool(*program, command, variables, output.get(), &lifeline);
  if (!started) return failure_of(started);
  const pid_t pid = *started;
  int status = 0;
  pid_t reaped = 0;
  bool is_full = false;
  const uintmax_t reserve_bytes = std::min(free_bytes_at(path_) / 10, disk_reserve_bytes);
  for (useconds_t pause = 200; (reaped = waitpid(pid, &status, WNOHANG)) == 0; pause = std::min(pause * 2, 10000U)) {
    is_full = is_full || free_bytes_at(path_) < reserve_bytes;
    if (termination_requested != 0 || is_full) kill(pid, SIGKILL);
    usleep(pause);
  }
  if (termination_requested != 0) return fail("it was interrupted");
  if (is_full) return fail("there is no room for it in {}; name another place in TMPDIR", paths::parent(path_));
  const Strings lines = words(real_filesystem().read_start(log, 1000).value_or(""), "\n");
  // If the calling program reaps every child, the exit status is lost, and any output of the tool is taken as a
  // failure.
  if (reaped > 0 ? status == 0 : lines.empty()) return {};
  return fail("{}", lines.empty() ? command.front() + " failed" : lines.front());
}

Result<void> Unpacker::untar(const std::string& archive, const std::string& into) const {
  return run({"tar", "--extract", "--force-local", "--no-same-owner", "--no-same-permissions", "--touch", "--anchored",
              "--delay-directory-restore", "--exclude=dev/*", "--exclude=./dev/*", "--file", archive, "--directory",
              into})
      .map([&] { open_to_owner(into); });
}

Result<void> Unpacker::unsquash(const std::string& file, uint64_t offset, const std::string& into) const {
  return run({"unsquashfs", "-quiet", "-no-progress", "-no-xattrs", "-force", "-data-queue", "32", "-frag-queue", "32",
              "-offset", std::to_string(offset), "-dest", into, "-excludes", file, "dev"})
      .map([&] { open_to_owner(into); });
}

Result<void> Unpacker::apply_layer(const std::string& layer, const std::string& root) {
  try {
    merge_layer(layer, root);
    tree::remove_all(layer);
    return {};
  } catch (const tree::filesystem_error& error) {
    return fail_system("move", error.path1().string(), error.code().value());
  }
}

}  // namespace gpuprep
