#pragma once

#include "fs/real.h"
#include "logs/explanation.h"
#include "logs/scanner.h"

namespace gpuprep {

/// All the data that explains a log.
struct LogKnowledge {
  PatternIndex index;
  Pages pages;
};

/// The error is "PATH:LINE: cause".
Result<LogKnowledge> read_log_knowledge(const KnowledgeFiles& files);

/// Explains a log of any size, which may be plain text, UTF-16 or a saved notebook. If the log itself is at fault, the
/// error is a clause such as "it is compressed".
Result<Explanation> explain_stream(const ChunkReader& next, const LogKnowledge& knowledge);
/// Explains a log that is in memory, reading `chunk_bytes` at a time. The answer does not depend on that size.
Result<Explanation> explain_log(std::string_view bytes, const LogKnowledge& knowledge,
                                size_t chunk_bytes = size_t{64} << 10U);
/// Explains a file, or standard input for "-".
Result<Explanation> explain_file(const std::string& path, const LogKnowledge& knowledge);

}  // namespace gpuprep
