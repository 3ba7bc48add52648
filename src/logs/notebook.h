#pragma once

#include <functional>
#include <string_view>

#include "base/result.h"

namespace gpuprep {

/// Whether a file that starts with this text is a Jupyter notebook, perhaps pasted into a Markdown fence.
bool is_notebook(std::string_view start);

/// Passes to `sink` what the cells of a saved notebook printed, and leaves out their code and pictures. `next` gives
/// the file in chunks, and then empty ones. Only one of the notebook's strings is in memory at a time.
///
/// The file's own newlines are passed on, and those within strings become carriage returns, so that line numbers are
/// those of the file. Text before or after the JSON is passed on as it is, and so is all that follows a syntax error.
Result<void> read_notebook(const std::function<std::string_view()>& next,
                           const std::function<void(std::string_view)>& sink);

}  // namespace gpuprep
