#include "fix/heartbeat.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "fix/files.h"

namespace gpuprep {
namespace {

constexpr const char* alive_file = "/alive";
constexpr const char* ended_file = "/ended";
constexpr int beat_milliseconds = 200;
/// After a power cut, or the end of a whole container or Slurm job, the installer may have outlived the last beat.
constexpr int64_t after_last_beat_nanoseconds = 1'000'000'000;

void touch(const std::string& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

void mark_end(const std::string& directory) {
  touch(directory + alive_file);
  std::ignore = rename((directory + alive_file).c_str(), (directory + ended_file).c_str());
}

[[noreturn]] void beat_until_closed(const std::string& directory, int lifeline) {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
  pollfd watched{lifeline, POLLIN, 0};
  while (poll(&watched, 1, beat_milliseconds) <= 0) touch(directory + alive_file);
  mark_end(directory);
  _exit(0);
}

}  // namespace

Result<Heartbeat> Heartbeat::start(const std::string& step_directory) {
  const std::string path = step_directory + alive_file;
  if (!Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, DEFFILEMODE))) return fail_system("write", path);
  auto pipe = make_pipe();
  if (!pipe) return failure_of(pipe);
  // The child also inherits the journal's lock, so no undo starts before the end is marked.
  const pid_t pid = fork();
  if (pid < 0) return fail_system("start", "a process");
  if (pid == 0) {
    pipe->writer.reset();
    beat_until_closed(step_directory, pipe->reader.get());
  }
  // The parent moves it, so that it is out of the group before any installer has started.
  setpgid(pid, pid);
  return Heartbeat(step_directory, std::move(pipe->writer), pid);
}

Heartbeat::~Heartbeat() {
  if (!lifeline_) return;
  // The installer may have left a daemon that holds the lifeline, so kill the child rather than wait for it to end.
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
  mark_end(directory_);
}

void Heartbeat::remove_marks(const std::string& step_directory) {
  for (const char* name : {alive_file, ended_file}) unlink((step_directory + name).c_str());
}

int64_t Heartbeat::end_of_installer(const std::string& step_directory) {
  if (const auto ended = entry_status(step_directory + ended_file)) return modified_at(*ended);
  const auto alive = entry_status(step_directory + alive_file);
  return alive ? modified_at(*alive) + after_last_beat_nanoseconds : 0;
}

}  // namespace gpuprep
