#pragma once

#include <string_view>
#include <utility>

#include "base/result.h"

namespace gpuprep {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1);

 private:
  int number_ = -1;
};

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

/// Both ends close on exec and lie above the standard streams, even if one of those is closed.
Result<Pipe> make_pipe();
/// Writes every byte, waiting where the descriptor is full or does not block.
Result<void> write_all(int descriptor, std::string_view bytes);

}  // namespace gpuprep
