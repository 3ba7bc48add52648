#include "base/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>

namespace gpuprep {

void Descriptor::reset(int number) {
  if (number_ >= 0) close(number_);
  number_ = number;
}

Result<Pipe> make_pipe() {
  std::array<int, 2> numbers{};
  if (pipe2(numbers.data(), O_CLOEXEC) != 0) return fail_system("make", "a pipe");
  Pipe ends{Descriptor(numbers[0]), Descriptor(numbers[1])};
  for (Descriptor* end : {&ends.reader, &ends.writer}) {
    if (end->get() <= STDERR_FILENO) end->reset(fcntl(end->get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!*end) return fail_system("make", "a pipe");
  }
  return ends;
}

Result<void> write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd ready{descriptor, POLLOUT, 0};
      poll(&ready, 1, -1);
    } else if (errno != EINTR) {
      return fail_system("write", "the output");
    }
  }
  return {};
}

}  // namespace gpuprep
