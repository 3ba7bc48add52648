#pragma once

#include <string>
#include <string_view>

namespace gpuprep {

/// The start and the end of a stream, in bounded memory. Set-up faults are logged first, and fatal ones last.
class Transcript {
 public:
  static constexpr size_t part_bytes = size_t{128} << 10U;

  void add(std::string_view bytes) {
    const size_t head_bytes = std::min(part_bytes - start_.size(), bytes.size());
    start_.append(bytes.substr(0, head_bytes));
    newer_.append(bytes.substr(head_bytes));
    if (newer_.size() < part_bytes) return;
    gap_ = !older_.empty();
    older_.swap(newer_);
    newer_.clear();
  }
  /// The first `part_bytes`, and at least as much of the end.
  std::string text() const { return start_ + (gap_ ? "\n" : "") + older_ + newer_; }

 private:
  std::string start_;
  std::string older_;
  std::string newer_;
  bool gap_ = false;
};

}  // namespace gpuprep
