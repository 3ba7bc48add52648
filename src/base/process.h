#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/units.h"

namespace gpuprep {

/// How a child ended, and what it wrote.
struct Finished {
  std::string output;
  std::string errors;
  bool timed_out = false;
  std::optional<int> exit_status;  ///< Neither this nor `signal` is known if the host program reaps every child.
  std::optional<int> signal;

  /// "exited with status 1", "was killed by signal 11 (Segmentation fault)", "did not answer in time".
  std::string describe() const;
};

/// A helper process with no input and captured output, killed with its process group when dropped.
class Child {
 public:
  static constexpr size_t output_limit_bytes = size_t{8} << 20U;

  /// `command[0]` is a path. The time allowed counts from now.
  static Result<Child> start(const Strings& command, const Environment& environment, Milliseconds allowed);
  Child(Child&& other) noexcept;
  Child& operator=(Child&&) = delete;
  ~Child();

  /// Waits until the child ends, its time is up, or its output ends with a `last_words` that is not empty.
  Finished finish(std::string_view last_words = {});

 private:
  Child() = default;
  bool reap(Finished& finished);
  void stop();

  pid_t pid_ = -1;
  Descriptor output_;
  Descriptor errors_;
  Clock::time_point deadline_;
};

/// Starts a child and waits for it.
Result<Finished> run_child(const Strings& command, const Environment& environment, Milliseconds allowed);

/// Pointers into `strings`, ended by null, for the exec family.
std::vector<char*> c_strings(const Strings& strings);

}  // namespace gpuprep
