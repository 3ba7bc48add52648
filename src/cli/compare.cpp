#include <unistd.h>

#include "cli/commands.h"
#include "compare/comparison_output.h"
#include "fs/real.h"

namespace gpuprep {
namespace {

constexpr size_t compared_input_limit_bytes = gibibyte;

/// Returns how many reports the input had.
Result<size_t> add_compared_input(const std::string& source, Comparer& comparer) {
  const auto input = open_input(source);
  if (!input) return failure_of(input);
  size_t reports = 0;
  JsonSplitter splitter([&](const FoundDocument& document) { reports += comparer.add(source, document) ? 1 : 0; });
  std::string buffer(size_t{1} << 16U, '\0');
  for (size_t total = 0; total <= compared_input_limit_bytes;) {
    const ssize_t count = read(input->get(), buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail_system("read", source);
    const std::string_view bytes(buffer.data(), static_cast<size_t>(count));
    if (total == 0 && (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))) {
      return fail("{} is in UTF-16: save it as UTF-8", source);
    }
    if (bytes.empty()) {
      splitter.finish();
      return reports;
    }
    splitter.feed(bytes);
    total += bytes.size();
  }
  return fail("{} is longer than {}", source, format_bytes(compared_input_limit_bytes));
}

}  // namespace

Result<int> compare_command(const Invocation& invocation, const Context& /*context*/, const Console& console) {
  if (invocation.inputs.empty()) return fail("give the reports to compare: files from `doctor --json`, or -");
  Comparer comparer;
  Strings barren;
  for (const std::string& source : invocation.inputs) {
    const auto reports = add_compared_input(source, comparer);
    if (!reports) return failure_of(reports);
    if (*reports == 0) barren.push_back(source == "-" ? "standard input" : source);
  }
  const Comparison comparison = comparer.finish(invocation.expect);
  const bool says_nothing = console.quiet() && comparison.passes();
  const auto printed = Console::print(
      invocation.json ? dump(comparison_json(comparison), console.indents_json())
                      : (says_nothing ? "" : render_comparison(comparison, console.output_style(), console.verbose())));
  if (!printed) return failure_of(printed);
  // With --expect, an input that has none is a node that did not answer.
  if (!barren.empty() && !invocation.expect) return fail("there is no report in {}", listing(barren));
  return comparison.passes() ? 0 : 1;
}

}  // namespace gpuprep
