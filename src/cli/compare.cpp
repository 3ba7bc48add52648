#include "cli/commands.h"
#include "compare/comparison.h"
#include "report/json.h"

namespace gpuprep {

Result<int> compare_command(const Invocation& invocation, const Context& /*context*/, const Console& console) {
  if (invocation.inputs.empty()) return fail("give the reports to compare: files from `doctor --json`, or -");
  Comparer comparer;
  Strings without_report;
  for (const std::string& source : invocation.inputs) {
    bool any = false;
    const auto read =
        split_input(source, gibibyte, [&](const FoundDocument& found) { any = comparer.add(source, found) || any; });
    if (!read) return failure_of(read);
    if (!any) without_report.push_back(source == "-" ? "standard input" : source);
  }
  const Comparison comparison = comparer.finish(invocation.expect);
  const bool says_nothing = console.quiet() && comparison.passes();
  const auto printed = Console::print(
      invocation.json ? public_json(comparison_json(comparison), console.indents_json())
                      : (says_nothing ? "" : render_comparison(comparison, console.output_style(), console.verbose())));
  if (!printed) return failure_of(printed);
  // With --expect, an input without a report counts as a node that did not answer, and not as bad usage.
  if (!without_report.empty() && !invocation.expect) return fail("there is no report in {}", listing(without_report));
  return comparison.passes() ? 0 : 1;
}

}  // namespace gpuprep
