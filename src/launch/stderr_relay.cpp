#include "launch/stderr_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <thread>
#include <utility>

#include "base/units.h"
#include "launch/pty_input.h"
#include "logs/transcript.h"

namespace gpuprep {
namespace {

constexpr int channel_bytes = 256 << 10;
constexpr size_t small_read_bytes = 2048;
/// Too short for any writer to fill the channel in.
constexpr std::chrono::microseconds batching_delay{50};
/// How long the start of a line waits for its end.
constexpr Milliseconds partial_line_timeout{10};

/// Whether the size changed.
bool copy_window_size(int pseudo_terminal) {
  winsize real{};
  winsize ours{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &real) != 0 || ioctl(pseudo_terminal, TIOCGWINSZ, &ours) != 0) return false;
  return (real.ws_row != ours.ws_row || real.ws_col != ours.ws_col) && ioctl(pseudo_terminal, TIOCSWINSZ, &real) == 0;
}

std::optional<Channel> open_pseudo_terminal(termios modes) {
  Channel channel{above_standard_streams(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)), {}, true};
  std::array<char, 64> path{};
  const int master = channel.reader.get();
  if (master < 0 || unlockpt(master) != 0 || ptsname_r(master, path.data(), path.size()) != 0) return std::nullopt;
  channel.writer = above_standard_streams(::open(path.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  // The real terminal turns newlines into what it needs, and must be the only one to.
  modes.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  if (!channel.writer || tcsetattr(channel.writer.get(), TCSANOW, &modes) != 0) return std::nullopt;
  copy_window_size(master);
  return channel;
}

std::optional<Channel> open_pipe() {
  auto pipe = make_pipe();
  if (!pipe) return std::nullopt;
  fcntl(pipe->reader.get(), F_SETPIPE_SZ, channel_bytes);
  return Channel{std::move(pipe->reader), std::move(pipe->writer)};
}

class StderrRelay {
 public:
  StderrRelay(Channel& channel, Socket& supervisor, const Descriptor& signals, const Supervision& supervision)
      : channel_(channel), supervisor_(supervisor), signals_(signals), supervision_(supervision) {}

  void run() {
    while (channel_.reader || supervisor_) {
      std::array<pollfd, 5> sources{{{channel_.reader.get(), POLLIN, 0},
                                     {supervisor_.descriptor(), POLLIN, 0},
                                     {signals_.get(), POLLIN, 0},
                                     {channel_.reader ? STDERR_FILENO : -1, 0, 0},
                                     {pty_input_.descriptor(), POLLIN, 0}}};
      poll(sources.data(), sources.size(), poll_timeout_ms());
      if (sources[4].revents != 0) pty_input_.pass_keys();
      pty_input_.follow();
      if (sources[2].revents != 0) follow_window();
      if (sources[0].revents != 0) batch_reads(pass_some());
      if (filter_.holding() && Clock::now() >= flush_at_) deliver(filter_.flush());
      // The reader has gone. Close the channel, so that the command gets SIGPIPE as it would without the relay.
      if (sources[3].revents != 0) channel_.reader.reset();
      if (sources[1].revents == 0) continue;
      if (const auto message = supervisor_.receive()) finish(message->number);
      supervisor_.close();
    }
  }

 private:
  int poll_timeout_ms() const {
    if (filter_.holding()) return static_cast<int>(partial_line_timeout.count());
    return pty_input_.busy() ? static_cast<int>(PtyInput::tick.count()) : -1;
  }

  /// Returns the number of bytes read.
  size_t pass_some() {
    const ssize_t count = read(channel_.reader.get(), buffer_.data(), buffer_.size());
    if (count < 0 && errno == EAGAIN) return 0;
    if (count <= 0) {
      channel_.reader.reset();
      deliver(filter_.flush());
      return 0;
    }
    const std::string_view bytes(buffer_.data(), static_cast<size_t>(count));
    const std::string_view passed = filter_.feed(bytes);
    const bool new_line = filter_.held_bytes() <= bytes.size();
    deliver(passed);
    if (new_line) flush_at_ = Clock::now() + partial_line_timeout;
    return bytes.size();
  }

  /// Spares wake-ups, which cost more than the bytes: small writes are left to gather, and a flood gets a wider pipe to
  /// its reader. A pseudo-terminal holds too little for either.
  void batch_reads(size_t last_read_bytes) {
    if (channel_.terminal) return;
    if (last_read_bytes < small_read_bytes) std::this_thread::sleep_for(batching_delay);
    if (last_read_bytes < buffer_.size() || std::exchange(flooded_, true)) return;
    if (fcntl(STDERR_FILENO, F_GETPIPE_SZ) < channel_bytes) fcntl(STDERR_FILENO, F_SETPIPE_SZ, channel_bytes);
  }

  void deliver(std::string_view bytes) {
    if (supervisor_) transcript_.add(bytes);
    const auto written = write_all(STDERR_FILENO, bytes);
    // A full disk may clear, and a closed channel would never open again.
    const int code = written ? 0 : written.error().system_code;
    if (code != 0 && code != ENOSPC && code != EDQUOT) channel_.reader.reset();
  }

  void follow_window() {
    while (next_signal(signals_)) {
    }
    // The job may have read the window size before it was copied, so send SIGWINCH again.
    if (channel_.terminal && copy_window_size(channel_.reader.get())) kill(0, SIGWINCH);
  }

  void finish(int status) {
    // Background children may write without end, so no more is read than the channel can have held.
    int waiting = channel_bytes;
    if (!channel_.terminal) ioctl(channel_.reader.get(), FIONREAD, &waiting);
    for (ssize_t left = waiting; left >= 0 && channel_.reader;) {
      const size_t count = pass_some();
      if (count == 0) break;
      left -= static_cast<ssize_t>(count);
    }
    deliver(filter_.flush());
    pty_input_.release();
    const Ending ending{failed(status), transcript_.text(), filter_.dropped()};
    if (const std::string epilogue = supervision_.epilogue ? supervision_.epilogue(ending) : ""; !epilogue.empty()) {
      deliver((ending.log.empty() || ending.log.ends_with('\n') ? "" : "\n") + epilogue);
    }
    supervisor_.send({.kind = Message::Kind::drained, .lingers = static_cast<bool>(channel_.reader)});
  }

  static bool failed(int status) {
    if (WIFEXITED(status)) return WEXITSTATUS(status) != 0;
    return !has(std::array{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}, WTERMSIG(status));
  }

  Channel& channel_;
  Socket& supervisor_;
  const Descriptor& signals_;
  const Supervision& supervision_;
  PtyInput pty_input_{channel_.reader};
  LogFilter filter_{read_notices(supervision_.knowledge).value_or(Notices())};
  Transcript transcript_;
  Clock::time_point flush_at_;
  bool flooded_ = false;
  std::vector<char> buffer_ = std::vector<char>(size_t{64} << 10U);
};

}  // namespace

std::optional<Channel> Channel::open() {
  struct stat errors {};
  if (fstat(STDERR_FILENO, &errors) != 0 || (fcntl(STDERR_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
    return std::nullopt;
  termios modes{};
  const bool on_terminal = tcgetattr(STDERR_FILENO, &modes) == 0;
  // Such as /dev/null.
  if (S_ISCHR(errors.st_mode) && !on_terminal) return std::nullopt;
  auto channel = on_terminal ? open_pseudo_terminal(modes) : open_pipe();
  if (!channel) return std::nullopt;
  fcntl(channel->reader.get(), F_SETFL, O_NONBLOCK);
  struct stat output {};
  channel->carries_output =
      fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
  return channel;
}

void Channel::attach() const {
  dup2(writer.get(), STDERR_FILENO);
  if (carries_output) dup2(writer.get(), STDOUT_FILENO);
}

void run_stderr_relay(Channel channel, Socket supervisor, const Descriptor& signals, const Supervision& supervision) {
  retitle("gpu-log-filter", "gpu-log-filter");
  channel.writer.reset();
  close_descriptors_except({STDERR_FILENO, channel.reader.get(), supervisor.descriptor(), signals.get()});
  StderrRelay(channel, supervisor, signals, supervision).run();
  _exit(0);
}

}  // namespace gpuprep
