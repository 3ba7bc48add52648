#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "logs/decoder.h"
#include "logs/explanation.h"
#include "logs/notebook.h"
#include "logs/scanner.h"

namespace gpuprep {

/// Explains a log of any size that comes in chunks: plain text, UTF-16 or a saved notebook. An error's message says
/// what is wrong with the log, as in "it is compressed".
class LogReader {
 public:
  Result<void> feed(std::string_view bytes);
  Result<Explanation> finish();

 private:
  Result<void> begin();
  Result<void> pass(std::string_view text);

  std::string start_;  ///< Gathered until there is enough to tell the format by.
  bool begun_ = false;
  std::optional<Utf16Decoder> utf16_;
  std::optional<NotebookText> notebook_;
  EscapeRemover escapes_;
  Scanner scanner_;
};

/// The same for a log in memory.
Result<Explanation> explain_log(std::string_view bytes);
/// The same for a file, or "-" for standard input.
Result<Explanation> explain_file(const std::string& path);

}  // namespace gpuprep
