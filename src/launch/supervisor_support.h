#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string_view>
#include <vector>

#include "base/descriptor.h"

// What the supervisor and its forked helper, the command's parent, have in common.
namespace gpuprep {

/// One message between the supervisor and the command's parent.
struct Message {
  enum class Kind {
    started,      ///< From the parent.
    not_started,  ///< From the parent. `number` is exec's `errno`, or minus that of a failure before it.
    stopped,      ///< From the parent. `number` is the signal.
    ended,        ///< From the parent. `number` is the wait status.
    signalled,    ///< To the parent: the supervisor got signal `number` from `sender`.
    resumed,      ///< To the parent: the supervisor runs again after `stopped`.
  };
  Kind kind = Kind::started;
  int number = 0;
  pid_t sender = 0;
  bool waits_for_orphans = false;  ///< The parent stays behind for the command's background children.
};

/// One end of a two-way connection.
class Socket {
 public:
  Socket() = default;
  static Result<std::pair<Socket, Socket>> make();

  int descriptor() const { return socket_.get(); }
  explicit operator bool() const { return static_cast<bool>(socket_); }
  void close() { socket_.reset(); }
  void send(const Message& message) const;
  /// Waits for a message. If the other end has closed, returns nothing and closes this end.
  std::optional<Message> receive();

 private:
  explicit Socket(Descriptor socket) : socket_(std::move(socket)) {}
  Descriptor socket_;
};

/// Blocks every signal and keeps children waitable, remembering how things were.
class BlockedSignals {
 public:
  BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { restore(); }
  void restore() const;

 private:
  sigset_t mask_{};
  struct sigaction on_child_ {};
};

/// A descriptor that yields the blocked signals of whichever process reads it.
Result<Descriptor> make_signal_source();
/// The next pending signal, without waiting.
std::optional<signalfd_siginfo> next_signal(const Descriptor& source);

/// Takes a new descriptor, and moves it above the standard streams, of which some may be closed.
Descriptor above_standard_streams(int number);
void close_descriptors_except(const std::vector<int>& kept);
/// Sets what `ps` and `pkill` see as this process's name and command line.
void set_process_title(const char* name, std::string_view command_line);

}  // namespace gpuprep
