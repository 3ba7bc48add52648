#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/text.h"

namespace gpuprep {

// srun forwards a line in chunks of 1024 bytes, and interleaves the chunks of different tasks. Reports from identical
// nodes are so alike that JSON syntax cannot tell whose chunk is whose. A report that is written in a Slurm step
// therefore starts with a field "chunks", which has a checksum of each later chunk.

/// Adds that field to a one-line report from `dump`. One that needs none, or is over 80 KiB, is unchanged.
std::string with_chunk_checksums(std::string line);

/// Reassembles such reports from their interleaved chunks.
class ChunkJoiner {
 public:
  using Sink = std::function<void(size_t line, std::string report)>;

  /// Whether a line, without its end, may hold chunks.
  bool wants(std::string_view line) const;
  /// Gives `sink` the reports that the line completes, and returns the part of it that belongs to none.
  std::string take(std::string_view line, size_t number, const Sink& sink);
  /// Gives `sink` the start of each report that still lacks a chunk.
  void finish(const Sink& sink);

 private:
  struct PartialReport {
    size_t line = 0;
    Strings chunks;
    size_t lacking = 0;
  };
  struct Gap {
    std::shared_ptr<PartialReport> partial;
    size_t place = 0;
  };

  bool start(std::string_view chunk, size_t number);

  std::multimap<uint64_t, Gap> gaps_;  ///< By checksum.
};

}  // namespace gpuprep
