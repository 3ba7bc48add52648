#include "logs/reader.h"

#include <array>

#include "fs/real.h"

namespace gpuprep {
namespace {

constexpr size_t read_bytes = size_t{64} << 10U;

struct Compression {
  std::string_view magic;
  std::string_view reader;
};

constexpr std::array<Compression, 5> compressions{{{"\x1f\x8b", "zcat"},
                                                   {"\x28\xb5\x2f\xfd", "zstdcat"},
                                                   {"\xfd\x37zXZ", "xzcat"},
                                                   {"BZh91AY", "bzcat"},
                                                   {"PK\x03\x04", "unzip -p"}}};

}  // namespace

Result<LogKnowledge> read_log_knowledge(const KnowledgeFiles& files) {
  const auto rows = read_log_rows(files);
  if (!rows) return failure_of(rows);
  return read_pages(files).map([&](Pages&& pages) { return LogKnowledge{PatternIndex(*rows), std::move(pages)}; });
}

Result<void> LogReader::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view chunk = bytes.substr(0, read_bytes - input_.size());
    bytes.remove_prefix(chunk.size());
    // Patterns are ASCII, and ASCII in UTF-16 differs only by its zero bytes.
    const auto added = input_.insert(input_.end(), chunk.begin(), chunk.end());
    if (chunk.find('\0') != std::string_view::npos) input_.erase(std::remove(added, input_.end(), '\0'), input_.end());
    if (!begun_ && input_.size() < read_bytes) continue;
    if (auto passed = begun_ ? pass() : begin(); !passed) return passed;
  }
  return {};
}

Result<Explanation> LogReader::finish() {
  if (const auto begun = begun_ ? Result<void>() : begin(); !begun) return failure_of(begun);
  return explanation_of(scanner_.finish(), pages_);
}

Result<void> LogReader::begin() {
  begun_ = true;
  for (const Compression& compression : compressions) {
    if (!input_.starts_with(compression.magic)) continue;
    return fail("it is compressed; use `{} FILE | gpuprep explain -`", compression.reader);
  }
  for (const std::string_view byte_order_mark : {"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}) {
    if (input_.starts_with(byte_order_mark)) input_.erase(0, byte_order_mark.size());
  }
  if (NotebookText::detect(input_)) notebook_.emplace();
  return pass();
}

Result<void> LogReader::pass() {
  const Result<std::string_view> printed = notebook_ ? notebook_->feed(input_) : std::string_view(input_);
  if (!printed) return failure_of(printed);
  scanner_.feed(escapes_.feed(*printed));
  input_.clear();
  return {};
}

Result<Explanation> explain_log(std::string_view bytes, const LogKnowledge& knowledge) {
  LogReader reader(knowledge);
  return reader.feed(bytes).and_then([&] { return reader.finish(); });
}

Result<Explanation> explain_file(const std::string& path, const LogKnowledge& knowledge) {
  const auto named = [&](const Error& error) {
    return Error{formatted("cannot read {}: {}", path == "-" ? "standard input" : path, error.message)};
  };
  LogReader reader(knowledge);
  return read_input(path, [&](std::string_view bytes) { return reader.feed(bytes).map_error(named); }).and_then([&] {
    return reader.finish().map_error(named);
  });
}

}  // namespace gpuprep
