#pragma once

#include <string>
#include <string_view>

namespace gpuprep {

/// The start and the end of a stream, in bounded memory. Set-up faults are logged first, and fatal ones last.
class Transcript {
 public:
  static constexpr size_t part_bytes = size_t{128} << 10U;

  void add(std::string_view bytes);
  /// The first `part_bytes`, and at least as much of the end.
  std::string text() const;

 private:
  std::string start_;
  std::string older_;
  std::string newer_;
  bool gap_ = false;
};

}  // namespace gpuprep
