#pragma once

#include "logs/escape_remover.h"
#include "logs/explanation.h"
#include "logs/notebook.h"
#include "logs/scanner.h"

namespace gpuprep {

/// All the data that explains a log.
struct LogKnowledge {
  PatternIndex index;
  Pages pages;
};

/// The error is "PATH:LINE: cause".
Result<LogKnowledge> read_log_knowledge(const KnowledgeFiles& files);

/// Explains a log of any size that comes in chunks: plain text, UTF-16 or a saved notebook. An error's message says
/// what is wrong with the log, as in "it is compressed".
class LogReader {
 public:
  /// The knowledge must outlive the reader.
  explicit LogReader(const LogKnowledge& knowledge) : pages_(knowledge.pages), scanner_(knowledge.index) {}

  Result<void> feed(std::string_view bytes);
  Result<Explanation> finish();

 private:
  Result<void> begin();
  Result<void> pass();

  const Pages& pages_;
  std::string input_;  ///< Not passed on yet. The start is gathered until there is enough to tell the format by.
  bool begun_ = false;
  std::optional<NotebookText> notebook_;
  EscapeRemover escapes_;
  Scanner scanner_;
};

/// The same for a log in memory.
Result<Explanation> explain_log(std::string_view bytes, const LogKnowledge& knowledge);
/// The same for a file, or "-" for standard input.
Result<Explanation> explain_file(const std::string& path, const LogKnowledge& knowledge);

}  // namespace gpuprep
