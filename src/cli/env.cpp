#include "cli/commands.h"
#include "report/shell.h"

namespace gpuprep {

Result<int> env_command(const Invocation& invocation, const Context& context, const Console& console) {
  const auto preparation = prepare(invocation.request, context);
  if (!preparation && has(std::array{EINVAL, ENOENT, EACCES}, preparation.error().system_code))
    return failure_of(preparation);
  if (preparation) announce(*preparation, console);
  const auto text = preparation.and_then(
      [&](const Preparation& done) { return render_changes(done.plan.changes, invocation.format); });
  if (!text) console.say("error: " + text.error().message);
  const bool failed = !text || preparation->refusal;
  return Console::print(failed ? failing_command(invocation.format) : *text).map([&] { return failed ? 1 : 0; });
}

}  // namespace gpuprep
