#include <unistd.h>

#include "cli/commands.h"
#include "fs/real.h"
#include "logs/reader.h"
#include "report/explanation.h"
#include "report/finding_ids.h"
#include "report/json.h"

namespace gpuprep {
namespace {

/// A file that does not exist may be a misspelt finding id, so this adds the similar ids to the error.
Error with_similar_ids(Error error, const std::string& input) {
  const Strings similar = similar_finding_ids(input);
  if (error.system_code == ENOENT && !similar.empty()) {
    error.message += "; nor is it a finding's id, as are " + listing(similar);
  }
  return error;
}

}  // namespace

Result<int> explain_command(const Invocation& invocation, const Context& context, const Console& console) {
  if (invocation.inputs.empty() && isatty(STDIN_FILENO) == 1) {
    return fail("give a log, a finding's id, or - to paste a log and end it with Ctrl-D");
  }
  const std::string input = invocation.inputs.empty() ? "-" : invocation.inputs.front();
  const Style& style = console.output_style();
  const auto knowledge = KnowledgeFiles::find(real_filesystem(), context.environment).and_then(read_log_knowledge);
  if (!knowledge) return failure_of(knowledge);
  if (const auto id = finding_id_named(input)) {
    const Page& page = knowledge->pages.at(*id);
    const std::string text =
        invocation.json ? dump(page_json(*id, page), console.indents_json()) : render_page(*id, page, style);
    return Console::print(text).map([] { return 0; });
  }
  const auto explanation = explain_file(input, *knowledge);
  if (!explanation) return tl::unexpected(with_similar_ids(explanation.error(), input));
  const std::string text = invocation.json ? public_json(explanation_json(*explanation), console.indents_json())
                                           : render_explanation(*explanation, style, console.verbose());
  return Console::print(text).map([&] { return explanation->exit_status(); });
}

}  // namespace gpuprep
