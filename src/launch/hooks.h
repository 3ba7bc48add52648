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

/// Returns the warning to print when `provide_hooks` or `load_hooks` has failed.
std::string without_hooks(const Error& cause);

/// Returns whether the library can be preloaded into a program, which is looked up as `execvp` would.
bool takes_hooks(const std::string& program, const Environment& environment, const std::string& library);
/// The variables that load the library into a program, after what `environment` preloads.
Environment hook_variables(const std::string& library, const std::string& log_address, const Environment& environment);

/// Loads the library into this process, unless it is already loaded, and never unloads it. It filters nothing until it
/// is given rules.
Result<SetRules> load_hooks(const Strings& roots);

/// The shared memory in which the hooks record a job's standard error. The kernel frees it when the last process that
/// maps it ends.
class JobLog {
 public:
  static Result<JobLog> make();

  /// Returns the `log_address` to pass to `hook_variables`.
  const std::string& address() const { return address_; }
  /// It must stay open in this process for as long as the job may start programs.
  int descriptor() const { return file_.get(); }
  /// Returns the start and the end of the output, followed by the last writes of any flood (see `SharedLog`).
  std::string text() const;
  bool ends_mid_line() const { return shared_->mid_line; }
  Dropped dropped() const;

 private:
  Descriptor file_;
  std::shared_ptr<SharedLog> shared_;
  std::string address_;
};

}  // namespace gpuprep
