#include "launch/supervisor.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "launch/command_parent.h"
#include "launch/exec.h"
#include "launch/stderr_relay.h"

namespace gpuprep {
namespace {

/// A forked helper, as the supervisor sees it.
struct Helper {
  pid_t pid = -1;
  Socket wire;

  /// Calls `body`, which must not return, in a new process.
  static Result<Helper> start(const std::function<void(Socket)>& body) {
    auto wires = Socket::make();
    if (!wires) return failure_of(wires);
    const pid_t pid = fork();
    if (pid < 0) return fail_system("start", "a process");
    if (pid > 0) return Helper{pid, std::move(wires->first)};
    wires->first.close();
    body(std::move(wires->second));
    _exit(1);
  }

  void reap() {
    wire.close();
    if (pid > 0) waitpid(pid, nullptr, 0);
  }
};

/// Lets a signal do to this process what it does by default.
void suffer(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

[[noreturn]] void end_as(int status) {
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  // A second core file would overwrite the command's.
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CORE, &none);
  prctl(PR_SET_DUMPABLE, 0);
  suffer(WTERMSIG(status));
  // The first process of a container cannot be killed from within.
  _exit(128 + WTERMSIG(status));
}

/// Reports signals to the keeper, and stops when the command does, until it has ended.
Message await_end(Helper& parent, const Descriptor& signals) {
  while (true) {
    std::array<pollfd, 2> sources{{{parent.wire.descriptor(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
    poll(sources.data(), sources.size(), -1);
    while (const auto signal = next_signal(signals)) {
      const auto sender = static_cast<pid_t>(signal->ssi_pid);
      if (signal->ssi_signo == SIGCHLD) {
        // As the first process of a container, this one is given the orphans.
        while (waitpid(-1, nullptr, WNOHANG) > 0) {
        }
      } else if (sender != parent.pid) {
        parent.wire.send({Message::Kind::signalled, static_cast<int>(signal->ssi_signo), sender});
      }
    }
    if (sources[0].revents == 0) continue;
    // Only SIGKILL ends the keeper early, and the command then dies with it.
    const Message word = parent.wire.receive().value_or(Message{Message::Kind::ended, W_EXITCODE(0, SIGKILL)});
    if (word.kind == Message::Kind::ended) return word;
    suffer(word.number);
    parent.wire.send({Message::Kind::resumed});
  }
}

/// Waits until the command's last words are through. A request to stop cuts the wait for a stuck reader short.
void await_drain(Helper& relay, const Descriptor& signals, int status) {
  constexpr int grace_ms = 1000;
  relay.wire.send({Message::Kind::ended, status});
  const std::array stop_requests{SIGINT, SIGTERM, SIGHUP, SIGQUIT};
  bool hurried = WIFSIGNALED(status) && has(stop_requests, WTERMSIG(status));
  while (true) {
    std::array<pollfd, 2> sources{{{relay.wire.descriptor(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
    if (poll(sources.data(), sources.size(), hurried ? grace_ms : -1) == 0) return;
    if (sources[0].revents != 0) break;
    while (const auto signal = next_signal(signals)) {
      hurried = hurried || has(stop_requests, static_cast<int>(signal->ssi_signo));
    }
  }
  const auto word = relay.wire.receive();
  if (!word || !word->lingers) relay.reap();
}

/// A failure of our own has no `system_code`, so that it is not taken for the command's.
Error own_failure(const Error& error) { return Error{error.message}; }

Error start_failure(const std::optional<Message>& word, const std::string& program) {
  if (word && word->number > 0) return fail_system("run", program, word->number).value();
  return own_failure(fail_system("start", "a process", word ? -word->number : ECHILD).value());
}

}  // namespace

Error supervise(const Strings& command, const Environment& environment, const Supervision& supervision) {
  std::optional<Channel> channel = supervision.filter_logs ? Channel::open() : std::nullopt;
  if (command.empty() || (!channel && supervision.held.empty())) return exec_command(command, environment);

  const SignalHold hold;
  const auto signals = make_signal_source();
  if (!signals) return own_failure(signals.error());
  Result<Helper> relay = Helper{};
  if (channel) {
    relay = Helper::start(
        [&](Socket wire) { run_stderr_relay(std::move(*channel), std::move(wire), *signals, supervision); });
    if (!relay) return own_failure(relay.error());
    channel->reader.reset();
  }
  const auto exec = [&] {
    if (channel) channel->attach();
    hold.restore();
    return exec_command(command, environment, supervision.held);
  };
  const ParentOptions options{exec, join(command, " "), supervision.held};
  auto parent = Helper::start([&](Socket wire) { run_command_parent(options, std::move(wire), *signals); });
  channel.reset();
  const auto start = parent ? parent->wire.receive() : std::nullopt;
  if (!start || start->kind != Message::Kind::started) {
    relay->reap();
    if (parent) parent->reap();
    return parent ? start_failure(start, command.front()) : own_failure(parent.error());
  }

  // When the command closes a stream, whoever is at its other end must see that.
  std::vector<int> kept = supervision.held;
  append(kept, {signals->get(), parent->wire.descriptor(), relay->wire.descriptor()});
  close_descriptors_except(kept);
  const Message end = await_end(*parent, *signals);
  if (!end.lingers) parent->reap();
  if (relay->wire) await_drain(*relay, *signals, end.number);
  end_as(end.number);
}

}  // namespace gpuprep
