#include "launch/pty_input.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "fs/real.h"

namespace gpuprep {
namespace {

/// Whether a process of our POSIX session has the pseudo-terminal open for reading only, as a pager does.
bool is_read_by_name(int master) {
  std::array<char, 64> name{};
  if (ptsname_r(master, name.data(), name.size()) != 0) return false;
  for (const std::string& process : real_filesystem().names_in("/proc")) {
    const auto pid = parse_integer<pid_t>(process);
    if (!pid || getsid(*pid) != getsid(0)) continue;
    for (const std::string& number : real_filesystem().names_in(formatted("/proc/{}/fd", *pid))) {
      if (real_filesystem().link_target(formatted("/proc/{}/fd/{}", *pid, number)) != name.data()) continue;
      const std::string about = real_filesystem().read(formatted("/proc/{}/fdinfo/{}", *pid, number)).value_or("");
      const auto flags = parse_integer<int>(text_after(about, "flags:\t").value_or(""), 8);
      if (flags && (*flags & O_ACCMODE) == O_RDONLY) return true;
    }
  }
  return false;
}

bool is_canonical(const termios& modes) { return (modes.c_lflag & ICANON) != 0; }

}  // namespace

PtyInput::PtyInput(const Descriptor& master) : master_(master) {
  termios modes{};
  usable_ = tcgetattr(STDERR_FILENO, &modes) == 0 && is_canonical(modes);
}

void PtyInput::follow() {
  termios wanted{};
  if (!usable_) return;
  if (tcgetattr(master_.get(), &wanted) != 0 || is_canonical(wanted)) {
    release();
    keys_.reset();
    taken_ = false;
    return;
  }
  if (!std::exchange(taken_, true) && is_read_by_name(master_.get())) {
    keys_.reset(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  }
  // In the background the terminal is the shell's, which has set its own modes.
  if (tcgetpgrp(STDERR_FILENO) != getpgrp()) return usual_modes_.reset();
  termios modes{};
  if (Clock::now() < pause_until_ || tcgetattr(STDERR_FILENO, &modes) != 0) return;
  if (usual_modes_ && modes.c_lflag == wanted.c_lflag) return;
  if (!usual_modes_) usual_modes_ = modes;
  wanted.c_oflag = modes.c_oflag;
  tcsetattr(STDERR_FILENO, TCSANOW, &wanted);
}

void PtyInput::pass_keys() {
  std::array<char, 256> keys{};
  const ssize_t count = read(keys_.get(), keys.data(), keys.size());
  if (count == 0) keys_.reset();
  if (count <= 0) return;
  // Any key may end the pager, and a prompt that starts after it must find the terminal as it was.
  release();
  pause_until_ = Clock::now() + tick;
  if (write(master_.get(), keys.data(), static_cast<size_t>(count)) < 0) keys_.reset();
}

void PtyInput::release() {
  if (usual_modes_ && tcgetpgrp(STDERR_FILENO) == getpgrp()) tcsetattr(STDERR_FILENO, TCSANOW, &*usual_modes_);
  usual_modes_.reset();
}

}  // namespace gpuprep
