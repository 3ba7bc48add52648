#include <unistd.h>

#include "cli/commands.h"
#include "report/shell.h"

namespace gpuprep {

Result<int> env_command(const Invocation& invocation, const Context& context, const Console& console) {
  const auto setup = prepare(invocation.request, context);
  if (!setup && has(std::array{EINVAL, ENOENT, EACCES}, setup.error().system_code)) return failure_of(setup);
  if (setup) announce(*setup, console);
  if (setup && setup->plan.directory.has_files() && geteuid() == 0 && !console.quiet())
    console.say("only root can read this repair; for a job that changes its user, use `gpuprep run` or `gpuprep fix`");
  const auto text =
      setup.and_then([&](const SetupResult& done) { return render_changes(done.plan.changes, invocation.format); });
  if (!text) console.say("error: " + text.error().message);
  const bool failed = !text || setup->refusal;
  return Console::print(failed ? failing_command(invocation.format) : *text).map([&] { return failed ? 1 : 0; });
}

}  // namespace gpuprep
