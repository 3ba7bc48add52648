#include "report/srun_chunks.h"

#include "base/format.h"

namespace gpuprep {
namespace {

constexpr size_t piece_bytes = 1024;  // MAX_MSG_LEN in Slurm's src/common/io_hdr.h.
constexpr size_t checksum_digits = 12;
constexpr size_t most_pieces = 80;  // Their checksums must fit in the first.
constexpr std::string_view plain_opening = R"({"schema":1,)";
constexpr std::string_view pieces_opening = R"({"schema":1,"pieces":")";

/// The top 48 bits of FNV-1a, stirred once more so that the last byte reaches them.
uint64_t piece_checksum(std::string_view piece) {
  uint64_t hash = 14695981039346656037U;
  for (const char c : piece) hash = (hash ^ static_cast<unsigned char>(c)) * 1099511628211U;
  return (hash * 0x9e3779b97f4a7c15U) >> 16U;
}

}  // namespace

std::string with_piece_checksums(std::string line) {
  if (line.size() <= piece_bytes || !line.starts_with(plain_opening) || !line.ends_with("}\n")) return line;
  const std::string_view body = std::string_view(line).substr(plain_opening.size());
  // The checksums lengthen the line that they describe.
  for (size_t later = 1; later < most_pieces; ++later) {
    std::string text = formatted("{}{}\",{}", pieces_opening, std::string(later * checksum_digits, '0'), body);
    const std::string_view report(text.data(), text.size() - 1);
    if (report.size() > (later + 1) * piece_bytes) continue;
    for (size_t i = 0; i < later; ++i) {
      const std::string digits =
          formatted("{:012x}", piece_checksum(report.substr((i + 1) * piece_bytes, piece_bytes)));
      digits.copy(&text[pieces_opening.size() + i * checksum_digits], checksum_digits);
    }
    return text;
  }
  return line;
}

bool PieceJoiner::wants(std::string_view line) const {
  if (!gaps_.empty()) return true;
  // A line that was never mixed is read as it stands, even if someone has edited it since.
  const bool alone = trim(line).ends_with('}') && line.find(pieces_opening, 1) == std::string_view::npos;
  return line.starts_with(pieces_opening) && !alone;
}

bool PieceJoiner::start(std::string_view piece, size_t number) {
  if (piece.size() != piece_bytes || !piece.starts_with(pieces_opening)) return false;
  const std::string_view digits = text_after(piece, pieces_opening, "\"").value_or("");
  std::vector<uint64_t> checksums;
  for (size_t at = 0; at < digits.size(); at += checksum_digits) {
    const auto checksum = parse_integer<uint64_t>(digits.substr(at, checksum_digits), 16);
    if (!checksum) return false;
    checksums.push_back(*checksum);
  }
  const auto puzzle = std::make_shared<Puzzle>(Puzzle{number, Strings(checksums.size() + 1), checksums.size()});
  puzzle->pieces[0] = piece;
  for (size_t i = 0; i < checksums.size(); ++i) gaps_.emplace(checksums[i], Gap{puzzle, i + 1});
  return !checksums.empty();
}

std::string PieceJoiner::take(std::string_view line, size_t number, const Sink& sink) {
  std::string rest;
  for (size_t at = 0; at < line.size(); at += piece_bytes) {
    const std::string_view piece = line.substr(at, piece_bytes);
    if (start(piece, number)) continue;
    // Equal pieces are interchangeable. The newest gap is taken, since the oldest may be a dead task's.
    const uint64_t checksum = piece_checksum(piece);
    auto gap = gaps_.upper_bound(checksum);
    if (gap == gaps_.begin() || (--gap)->first != checksum) {
      rest += piece;
      continue;
    }
    Puzzle& puzzle = *gap->second.puzzle;
    puzzle.pieces[gap->second.place] = piece;
    if (--puzzle.lacking == 0) sink(puzzle.line, join(puzzle.pieces, ""));
    gaps_.erase(gap);
  }
  return rest;
}

void PieceJoiner::finish(const Sink& sink) {
  for (const auto& [checksum, gap] : gaps_) {
    if (--gap.puzzle->lacking == 0) sink(gap.puzzle->line, gap.puzzle->pieces[0]);
  }
  gaps_.clear();
}

}  // namespace gpuprep
