#include "cli/commands.h"
#include "report/listing.h"
#include "vendors/nvidia/probe.h"

namespace gpuprep {

Result<int> list_command(const Invocation& invocation, const Context& context, const Console& console) {
  const Host host = HostProbe(context.helper, context.environment).finish();
  const Roster roster = observe_roster(host);
  const auto failure = listing_failure(host);
  Result<void> printed;
  if (invocation.json) {
    printed = Console::print(dump(listing_json(host, roster), console.indents_json()));
  } else if (!failure) {
    printed = Console::print(render_listing(host, roster, console.output_style(), console.verbose()));
  }
  if (failure || !printed) console.say("error: " + (failure ? *failure : printed.error().message));
  return failure || !printed ? 1 : 0;
}

}  // namespace gpuprep
