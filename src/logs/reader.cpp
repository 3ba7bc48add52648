#include "logs/reader.h"

#include <array>
#include <utility>

#include "base/encoding.h"
#include "logs/escape_remover.h"
#include "logs/notebook.h"

namespace gpuprep {
namespace {

/// The format of a log is told from this much of its start.
constexpr size_t log_start_bytes = size_t{64} << 10U;

struct Compression {
  std::string_view magic;
  std::string_view reader;
};

constexpr std::array<Compression, 5> compressions{{{"\x1f\x8b", "zcat"},
                                                   {"\x28\xb5\x2f\xfd", "zstdcat"},
                                                   {"\xfd\x37zXZ", "xzcat"},
                                                   {"BZh91AY", "bzcat"},
                                                   {"PK\x03\x04", "unzip -p"}}};

/// The decoded text of a log. A failure to read ends the text, and is kept in `outcome`.
class LogText {
 public:
  explicit LogText(const ChunkReader& read) : read_(read) {
    while (start_.size() < log_start_bytes && !has_ended_) start_ += decode_next();
  }

  std::string_view start() const { return std::string_view(start_).substr(0, log_start_bytes); }
  /// Gives the text chunk by chunk from its very start, and then empty chunks.
  std::string_view next() { return std::exchange(has_given_start_, true) ? decode_next() : start_; }
  const Result<void>& outcome() const { return outcome_; }

 private:
  std::string_view decode_next() {
    while (!has_ended_) {
      const auto chunk = read_();
      if (!chunk) outcome_ = failure_of(chunk);
      has_ended_ = !chunk || chunk->empty();
      const std::string_view text = has_ended_ ? std::string_view() : decoder_.feed(*chunk);
      if (!text.empty()) return text;
    }
    return {};
  }

  const ChunkReader& read_;
  TextDecoder decoder_;
  std::string start_;
  bool has_given_start_ = false;
  bool has_ended_ = false;
  Result<void> outcome_;
};

}  // namespace

Result<LogKnowledge> read_log_knowledge(const KnowledgeFiles& files) {
  const auto rows = read_log_rows(files);
  if (!rows) return failure_of(rows);
  return read_pages(files).map([&](Pages&& pages) { return LogKnowledge{PatternIndex(*rows), std::move(pages)}; });
}

Result<Explanation> explain_stream(const ChunkReader& next, const LogKnowledge& knowledge) {
  LogText text(next);
  for (const Compression& compression : compressions) {
    if (!text.start().starts_with(compression.magic)) continue;
    return fail("it is compressed; use `{} FILE | gpuprep explain -`", compression.reader);
  }
  EscapeRemover escapes;
  Scanner scanner(knowledge.index);
  const auto scan = [&](std::string_view chunk) { scanner.feed(escapes.feed(chunk)); };
  if (is_notebook(text.start())) {
    if (const auto read = read_notebook([&] { return text.next(); }, scan); !read) return failure_of(read);
  } else {
    for (std::string_view chunk = text.next(); !chunk.empty(); chunk = text.next()) scan(chunk);
  }
  return text.outcome().map([&] { return explanation_of(scanner.finish(), knowledge.pages); });
}

Result<Explanation> explain_log(std::string_view bytes, const LogKnowledge& knowledge, size_t chunk_bytes) {
  const auto next = [&] {
    const std::string_view chunk = bytes.substr(0, chunk_bytes);
    bytes.remove_prefix(chunk.size());
    return chunk;
  };
  return explain_stream(next, knowledge);
}

Result<Explanation> explain_file(const std::string& path, const LogKnowledge& knowledge) {
  const auto named = [&](const Error& error) {
    if (error.system_code != 0) return error;  // A failed system call has named the file already.
    return Error{formatted("cannot read {}: {}", path == "-" ? "standard input" : path, error.message)};
  };
  return open_input(path).and_then(
      [&](const ChunkReader& next) { return explain_stream(next, knowledge).map_error(named); });
}

}  // namespace gpuprep
