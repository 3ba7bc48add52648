#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <memory>

namespace gpuprep {
namespace {

constexpr size_t output_limit_bytes = size_t{8} << 20U;

/// A pipe that nobody writes to, and whose reading end a child inherits. When the writing end closes, the kernel sends
/// the signal of asynchronous I/O, which is set to SIGKILL. Unlike PR_SET_PDEATHSIG, this reaches a whole process
/// group, and needs no code in the child. See F_SETSIG in fcntl(2).
class Lifeline {
 public:
  static Result<Lifeline> make() {
    return make_pipe().map([](Pipe ends) { return Lifeline(std::move(ends)); });
  }

  /// The child gets the reading end under the number of the writing end, which it must not have.
  void hand_on(posix_spawn_file_actions_t& actions) const {
    posix_spawn_file_actions_adddup2(&actions, ends_.reader.get(), ends_.writer.get());
  }

  /// `target` is a pid, or minus a process group. Returns the descriptor whose closing kills it.
  Descriptor tie_to(pid_t target) {
    const int reader = ends_.reader.get();
    if (fcntl(reader, F_SETSIG, SIGKILL) == 0 && fcntl(reader, F_SETOWN, target) == 0) fcntl(reader, F_SETFL, O_ASYNC);
    return std::move(ends_.writer);
  }

 private:
  explicit Lifeline(Pipe ends) : ends_(std::move(ends)) {
    // A shell script may put the descriptors up to 9 to its own use.
    if (Descriptor high(fcntl(ends_.writer.get(), F_DUPFD_CLOEXEC, 10)); high) ends_.writer = std::move(high);
  }

  Pipe ends_;
};

class ChildProcess {
 public:
  ChildProcess(pid_t pid, Descriptor output, Descriptor errors, Descriptor lifeline, Milliseconds allowed)
      : pid_(pid),
        output_(std::move(output)),
        errors_(std::move(errors)),
        lifeline_(std::move(lifeline)),
        deadline_(Clock::now() + allowed) {}
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { stop(); }

  Finished finish(std::string_view last_words);

 private:
  bool reap(Finished& finished);
  void stop();

  pid_t pid_;
  Descriptor output_;
  Descriptor errors_;
  Descriptor lifeline_;
  Clock::time_point deadline_;
};

/// Reads what is there. Closes the descriptor at its end, and drops what lies past the limit.
void drain_into(Descriptor& source, std::string& text) {
  std::array<char, 16384> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const ssize_t count = read(source.get(), buffer.data(), buffer.size());
  if (count == 0 || (count < 0 && errno != EINTR)) source.reset();
  if (count > 0 && text.size() < output_limit_bytes) text.append(buffer.data(), static_cast<size_t>(count));
}

}  // namespace

void Finished::take_status(int status) {
  if (WIFEXITED(status)) exit_status = WEXITSTATUS(status);
  if (WIFSIGNALED(status)) signal = WTERMSIG(status);
}

std::string Finished::describe() const {
  if (timed_out) return "did not answer in time";
  if (signal) return formatted("was killed by signal {} ({})", *signal, strsignal(*signal));
  return exit_status ? formatted("exited with status {}", *exit_status) : "ended";
}

Result<pid_t> start_tool(const std::string& path, const Strings& command, const Environment& environment, int output,
                         Descriptor* lifeline) {
  auto line = Lifeline::make();
  if (!line) return failure_of(line);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) posix_spawn_file_actions_adddup2(&actions, output, stream);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (lifeline != nullptr) line->hand_on(actions);
  pid_t pid = -1;
  const Strings entries = environment.entries();
  const int code =
      posix_spawn(&pid, path.c_str(), &actions, nullptr, c_strings(command).data(), c_strings(entries).data());
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) return fail_system("run", path, code);
  if (lifeline != nullptr) *lifeline = line->tie_to(pid);
  return pid;
}

Result<Child> spawn_child(const Strings& command, const Environment& environment, Milliseconds allowed) {
  auto output = make_pipe();
  auto errors = make_pipe();
  if (!output || !errors) return failure_of(output ? errors : output);
  auto lifeline = Lifeline::make();
  if (!lifeline) return failure_of(lifeline);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output->writer.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors->writer.get(), STDERR_FILENO);
  lifeline->hand_on(actions);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  // Its own group, so that a wrapper script's children end with it.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_USEVFORK);

  pid_t pid = -1;
  const Strings entries = environment.entries();
  const int code = posix_spawn(&pid, command.front().c_str(), &actions, &attributes, c_strings(command).data(),
                               c_strings(entries).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) return fail_system("run", command.front(), code);

  const auto child = std::make_shared<ChildProcess>(pid, std::move(output->reader), std::move(errors->reader),
                                                    lifeline->tie_to(-pid), allowed);
  return [child](std::string_view last_words) { return child->finish(last_words); };
}

bool ChildProcess::reap(Finished& finished) {
  if (pid_ < 0) return true;
  int status = 0;
  const pid_t reaped = waitpid(pid_, &status, WNOHANG);
  if (reaped == 0) return false;
  if (reaped > 0) finished.take_status(status);
  pid_ = -1;
  return true;
}

void ChildProcess::stop() {
  Finished ignored;
  if (reap(ignored)) return;
  kill(-pid_, SIGKILL);
  // A process stuck inside a kernel driver outlives SIGKILL, so it is given up on rather than awaited.
  const auto patience = Clock::now() + std::chrono::seconds(2);
  for (useconds_t pause = 50; !reap(ignored) && Clock::now() < patience; pause = std::min(pause * 2, 5000U)) {
    usleep(pause);
  }
  pid_ = -1;
}

Finished ChildProcess::finish(std::string_view last_words) {
  Finished finished;
  useconds_t pause = 50;
  while (last_words.empty() || !finished.output.ends_with(last_words)) {
    const bool late = Clock::now() >= deadline_;
    std::array<pollfd, 2> sources{{{output_.get(), POLLIN, 0}, {errors_.get(), POLLIN, 0}}};
    // The pipes may stay open in a grandchild, so silence is the cue to look whether the child has ended.
    const bool hurry = late || pid_ < 0 || !(output_ || errors_);
    const int ready = poll(sources.data(), sources.size(), hurry ? 0 : 50);
    if (sources[0].revents != 0) drain_into(output_, finished.output);
    if (sources[1].revents != 0) drain_into(errors_, finished.errors);
    const bool flooding = std::max(finished.output.size(), finished.errors.size()) >= output_limit_bytes;
    if (ready != 0 && !(late && flooding)) continue;
    if (pid_ < 0) break;
    if (reap(finished)) continue;
    if (late) {
      finished.timed_out = true;
      stop();
      break;
    }
    if (hurry) usleep(pause = std::min(pause * 2, 5000U));
  }
  return finished;
}

Milliseconds time_allowed(const Environment& environment, Milliseconds usual) {
  return parse_duration(environment.text("GPUPREP_TIMEOUT")).value_or(usual);
}

std::vector<char*> c_strings(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace gpuprep
