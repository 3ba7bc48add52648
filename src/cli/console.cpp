#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/descriptor.h"

namespace gpuprep {
namespace {

Style style_for(int descriptor, const std::string& color, const Environment& environment) {
  winsize size{};
  const bool terminal = ioctl(descriptor, TIOCGWINSZ, &size) == 0;
  const bool suits = terminal && environment.text("NO_COLOR").empty() && environment.text("TERM") != "dumb";
  return {color == "always" || (color == "auto" && suits), size.ws_col};
}

}  // namespace

Console::Console(const Invocation& invocation, const Environment& environment)
    : verbosity_(invocation.verbosity == 0 && environment.text("GPUPREP_VERBOSE") == "1" ? 1 : invocation.verbosity),
      on_terminal_(isatty(STDOUT_FILENO) == 1),
      output_style_(style_for(STDOUT_FILENO, invocation.color, environment)),
      error_style_(style_for(STDERR_FILENO, invocation.color, environment)) {}

Result<void> Console::print(std::string_view text) { return write_all(STDOUT_FILENO, text); }

void Console::print_error(std::string_view text) {
  // There is nowhere left to report a failure to.
  static_cast<void>(write_all(STDERR_FILENO, text));
}

std::string Console::saying(std::string_view message) const {
  return error_style_.paint(Tone::strong, "gpuprep:") + " " + printable(message) + "\n";
}

void Console::say(std::string_view message) const { print_error(saying(message)); }

void Console::show(const Findings& findings) const {
  for (const Finding& finding : findings) print_error(render_finding(finding, error_style_) + "\n");
}

}  // namespace gpuprep
