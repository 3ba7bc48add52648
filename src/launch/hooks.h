#pragma once

#include <memory>

#include "base/descriptor.h"
#include "base/environment.h"
#include "logs/filter_rules.h"
#include "preload/interface.h"

// gpuprep's side of the hooks library in src/preload/.
namespace gpuprep {

/// Writes the library into the user's cache, with the rules of its filter beside it, and returns its path. Given the
/// path of a repair's link directory, it goes next to that, so that whoever can read the one can read the other.
Result<std::string> provide_hooks(const std::string& rules, const std::string& links, Strings roots);

/// The line for the user where that, or `load_hooks`, has failed.
std::string without_hooks(const Error& cause);

/// Whether a program, as `execvp` finds it, can take the library.
bool takes_hooks(const std::string& program, const Environment& environment, const std::string& library);
/// The variables that load the library into a program, after what `environment` preloads.
Environment hook_variables(const std::string& library, const std::string& log_address, const Environment& environment);

/// Loads the library into this process for good, unless one is there. It filters nothing until it is given rules.
Result<SetRules> load_hooks(const Strings& roots);

/// What the hooks have seen of a job's standard error. It goes with the last process that has it.
class JobLog {
 public:
  static Result<JobLog> make();

  /// For `hook_variables`.
  const std::string& address() const { return address_; }
  /// It must stay open in this process for as long as the job may start programs.
  int descriptor() const { return file_.get(); }
  /// The start and the end of what was written, and then the end of any flood.
  std::string text() const;
  bool ends_mid_line() const { return shared_->mid_line; }
  Dropped dropped() const;

 private:
  Descriptor file_;
  std::shared_ptr<SharedLog> shared_;
  std::string address_;
};

}  // namespace gpuprep
