#include "cli/commands.h"
#include "report/json.h"
#include "report/listing.h"
#include "vendors/vendors.h"

namespace gpuprep {

Result<int> list_command(const Invocation& invocation, const Context& context, const Console& console) {
  const Machine host = MachineProbe(context).finish();
  const Holders users = observe_holders(host);
  const auto failure = listing_failure(host);
  Result<void> printed;
  if (invocation.json) {
    printed = Console::print(public_json(listing_json(host, users), console.indents_json()));
  } else if (!failure) {
    printed = Console::print(render_listing(host, users, console.output_style(), console.verbose()));
  }
  if (failure || !printed) console.say("error: " + (failure ? *failure : printed.error().message));
  return failure || !printed ? 1 : 0;
}

}  // namespace gpuprep
