#pragma once

#include "model/request.h"
#include "sharing/launcher.h"

namespace gpuprep {

/// How much of each GPU is asked for. With neither field, all of it.
struct Portion {
  std::optional<uint64_t> bytes;
  std::optional<double> percent;

  bool whole() const { return !bytes && !percent; }
  /// Returns the bytes, rounded down to whole MiB. Returns nothing for a whole GPU, or for a percentage of an unknown
  /// total.
  std::optional<uint64_t> of(std::optional<uint64_t> total_bytes) const;
};

/// `Sharing`, with its strings parsed.
struct SharingOptions {
  Strings devices;  ///< Empty for all.
  bool per_rank = false;
  std::optional<LocalRank> rank;
  bool tf_config = false;
  std::optional<int> first_port;
  std::optional<size_t> gpu_count;  ///< This many GPUs are reserved, or all if it is not set.
  Portion portion;
  bool waits = false;
  std::optional<Milliseconds> timeout;
};

/// Fails with `EINVAL` on a bad text or combination.
Result<SharingOptions> read_sharing(const Sharing& sharing);

}  // namespace gpuprep
