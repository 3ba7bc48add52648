#include "logs/transcript.h"

#include <algorithm>

namespace gpuprep {

void Transcript::add(std::string_view bytes) {
  const size_t head_bytes = std::min(part_bytes - start_.size(), bytes.size());
  start_.append(bytes.substr(0, head_bytes));
  newer_.append(bytes.substr(head_bytes));
  if (newer_.size() < part_bytes) return;
  gap_ = !older_.empty();
  older_.swap(newer_);
  newer_.clear();
}

std::string Transcript::text() const { return start_ + (gap_ ? "\n" : "") + older_ + newer_; }

}  // namespace gpuprep
