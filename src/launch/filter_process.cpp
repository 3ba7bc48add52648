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

/// Drops the lines that hold an expected text, each with the source locations that absl::Status prints below it.
class ExpectedLines {
 public:
  explicit ExpectedLines(Strings expected) : expected_(std::move(expected)) {}

  std::string removed_from(std::string_view text) {
    std::string kept;
    while (!text.empty()) {
      const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
      last_ = line.ends_with('\n') ? kind_of(line.substr(0, line.size() - 1)) : Line::other;
      if (last_ == Line::other) kept += line;
      text.remove_prefix(line.size());
    }
    return kept;
  }

 private:
  enum class Line : uint8_t { other, expected, trace, end_of_trace };

  static bool is_source_location(std::string_view line) {
    const size_t colon = line.find_last_not_of("0123456789");
    return colon < line.size() - 1 && line[colon] == ':' && !contains(line, " ");
  }

  Line kind_of(std::string_view line) const {
    if (last_ == Line::expected && trim(line) == "=== Source Location Trace: ===") return Line::trace;
    if (last_ == Line::trace && line.empty()) return Line::end_of_trace;
    if (last_ == Line::trace && is_source_location(line)) return Line::trace;
    const auto in_line = [line](const std::string& part) { return contains(line, part); };
    return std::any_of(expected_.begin(), expected_.end(), in_line) ? Line::expected : Line::other;
  }

  Strings expected_;
  Line last_ = Line::other;
};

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
  ExpectedLines expected_lines(expected);
  const auto pass = [&](std::string_view text) {
    static_cast<void>(write_all(STDERR_FILENO, expected_lines.removed_from(text)));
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
