#include "launch/filter_process.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/descriptor.h"
#include "fs/real.h"
#include "logs/filter.h"

namespace gpuprep {
namespace {

/// How long an unfinished line is held back.
constexpr int partial_line_timeout_ms = 50;

std::string without_expected_lines(std::string_view text, const Strings& expected) {
  std::string kept;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    const auto in_line = [line](const std::string& part) { return contains(line, part); };
    if (!line.ends_with('\n') || std::none_of(expected.begin(), expected.end(), in_line)) kept += line;
    text.remove_prefix(line.size());
  }
  return kept;
}

}  // namespace

int run_filter_process(const Strings& expected, const Environment& environment) {
  const auto notices = KnowledgeFiles::find(real_filesystem(), environment).and_then(read_notices);
  if (!notices) {
    static_cast<void>(write_all(STDOUT_FILENO, printable(notices.error().message)));
    return 2;
  }
  // Exit only at end of input. Exiting sooner would lose the writers' last output, or kill them with SIGPIPE.
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE}) signal(number, SIG_IGN);
  close(STDOUT_FILENO);
  const auto pass = [&](std::string_view text) {
    static_cast<void>(write_all(STDERR_FILENO, without_expected_lines(text, expected)));
  };
  LogFilter filter(*notices);
  std::array<char, 16384> buffer{};
  while (true) {
    pollfd source{STDIN_FILENO, POLLIN, 0};
    if (poll(&source, 1, filter.holding() ? partial_line_timeout_ms : -1) == 0) {
      pass(filter.flush());
      continue;
    }
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EINTR)) break;
    if (count > 0) pass(filter.feed({buffer.data(), static_cast<size_t>(count)}));
  }
  pass(filter.flush());
  return 0;
}

}  // namespace gpuprep
