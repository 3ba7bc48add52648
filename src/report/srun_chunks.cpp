#include "report/srun_chunks.h"

#include "base/format.h"

namespace gpuprep {
namespace {

constexpr size_t chunk_bytes = 1024;  // MAX_MSG_LEN in Slurm's src/common/io_hdr.h.
constexpr size_t checksum_digits = 12;
constexpr size_t most_chunks = 80;  // Their checksums must fit in the first.
constexpr std::string_view plain_opening = R"({"schema":1,)";
constexpr std::string_view chunks_opening = R"({"schema":1,"pieces":")";

/// The top 48 bits of FNV-1a, stirred once more so that the last byte reaches them.
uint64_t chunk_checksum(std::string_view chunk) { return (fnv1a(chunk) * 0x9e3779b97f4a7c15U) >> 16U; }

}  // namespace

std::string with_chunk_checksums(std::string line) {
  if (line.size() <= chunk_bytes || !line.starts_with(plain_opening) || !line.ends_with("}\n")) return line;
  const std::string_view body = std::string_view(line).substr(plain_opening.size());
  // The checksums lengthen the line that they describe.
  for (size_t later = 1; later < most_chunks; ++later) {
    std::string text = formatted("{}{}\",{}", chunks_opening, std::string(later * checksum_digits, '0'), body);
    const std::string_view report(text.data(), text.size() - 1);
    if (report.size() > (later + 1) * chunk_bytes) continue;
    for (size_t i = 0; i < later; ++i) {
      const std::string digits =
          formatted("{:012x}", chunk_checksum(report.substr((i + 1) * chunk_bytes, chunk_bytes)));
      digits.copy(&text[chunks_opening.size() + i * checksum_digits], checksum_digits);
    }
    return text;
  }
  return line;
}

bool ChunkJoiner::wants(std::string_view line) const {
  if (!gaps_.empty()) return true;
  // A line that was never mixed is read as it stands, even if someone has edited it since.
  const bool alone = trim(line).ends_with('}') && line.find(chunks_opening, 1) == std::string_view::npos;
  return line.starts_with(chunks_opening) && !alone;
}

bool ChunkJoiner::start(std::string_view chunk, size_t number) {
  if (chunk.size() != chunk_bytes || !chunk.starts_with(chunks_opening)) return false;
  const std::string_view digits = text_after(chunk, chunks_opening, "\"").value_or("");
  std::vector<uint64_t> checksums;
  for (size_t at = 0; at < digits.size(); at += checksum_digits) {
    const auto checksum = parse_integer<uint64_t>(digits.substr(at, checksum_digits), 16);
    if (!checksum) return false;
    checksums.push_back(*checksum);
  }
  const auto partial =
      std::make_shared<PartialReport>(PartialReport{number, Strings(checksums.size() + 1), checksums.size()});
  partial->chunks[0] = chunk;
  for (size_t i = 0; i < checksums.size(); ++i) gaps_.emplace(checksums[i], Gap{partial, i + 1});
  return !checksums.empty();
}

std::string ChunkJoiner::take(std::string_view line, size_t number, const Sink& sink) {
  std::string rest;
  for (size_t at = 0; at < line.size(); at += chunk_bytes) {
    const std::string_view chunk = line.substr(at, chunk_bytes);
    if (start(chunk, number)) continue;
    // Equal chunks are interchangeable. The newest gap is taken, since the oldest may be a dead task's.
    const uint64_t checksum = chunk_checksum(chunk);
    auto gap = gaps_.upper_bound(checksum);
    if (gap == gaps_.begin() || (--gap)->first != checksum) {
      rest += chunk;
      continue;
    }
    PartialReport& partial = *gap->second.partial;
    partial.chunks[gap->second.place] = chunk;
    if (--partial.lacking == 0) sink(partial.line, join(partial.chunks, ""));
    gaps_.erase(gap);
  }
  return rest;
}

void ChunkJoiner::finish(const Sink& sink) {
  for (const auto& [checksum, gap] : gaps_) {
    if (--gap.partial->lacking == 0) sink(gap.partial->line, gap.partial->chunks[0]);
  }
  gaps_.clear();
}

}  // namespace gpuprep
