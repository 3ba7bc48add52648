#include "logs/transcript.h"

#include <algorithm>

namespace gpuprep {

void Transcript::add(std::string_view bytes) {
  const size_t opening = std::min(part_bytes - start_.size(), bytes.size());
  start_.append(bytes.substr(0, opening));
  newer_.append(bytes.substr(opening));
  if (newer_.size() < part_bytes) return;
  gap_ = !older_.empty();
  older_.swap(newer_);
  newer_.clear();
}

std::string Transcript::text() const { return start_ + (gap_ ? "\n" : "") + older_ + newer_; }

}  // namespace gpuprep
