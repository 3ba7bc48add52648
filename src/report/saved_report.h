#pragma once

#include <functional>

#include "model/request.h"
#include "model/saved_report.h"
#include "report/json_splitter.h"

namespace gpuprep {

/// The one reader of what `doctor --json` printed. `text` is one JSON object, as `JsonSplitter` finds it. An error's
/// message follows the name of the input or its line.
Result<SavedReport> read_saved_report(std::string_view text);

/// The report of one node, among a launcher's own lines.
Result<Node> read_node_report(const std::vector<FoundDocument>& documents);

/// Gives `sink` each JSON object in a file, or in standard input for "-".
Result<void> split_input(const std::string& source, size_t limit_bytes, const std::function<void(FoundDocument)>& sink);

}  // namespace gpuprep
