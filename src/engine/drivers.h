#pragma once

#include <map>

#include "engine/context.h"
#include "loader/model.h"
#include "model/report.h"
#include "vendors/nvidia/probe.h"

namespace gpuprep {

/// Asks whichever `libcuda.so.1` a program would load, each file once. A program's own search path may lead to another
/// file than the helper's does.
class Drivers {
 public:
  /// Starts the probe of the host, if it is to be `asked`.
  Drivers(const Context& context, ObjectCache& cache, bool asked, bool distances);

  /// Waits for the probe.
  const Machine& host();
  /// Sets the report's host, and each framework's `own_driver`. `process` is the program before any import.
  void settle(Report& report, const LoaderModel& process, bool repaired);
  /// Where the host is not this one: notes only the stubs that the frameworks would take to it.
  void note_stubs(Report& report);
  /// The caller's context, in which a helper finds the driver that a repair links.
  Context repaired_context() const;

 private:
  GpuRuntime answer(const Lookup& lookup);
  void find_working_driver(Report& report, const Lookup& failing, const LoaderModel& process);

  const Context* context_;
  ObjectCache* cache_;
  bool distances_;
  Lookup usual_;  ///< What the helper's search finds.
  std::optional<MachineProbe> probe_;
  std::optional<Machine> host_;
  std::map<const ObjectFile*, GpuRuntime> answers_;
  bool searched_ = false;
  std::string working_;   ///< Another `libcuda.so.1`, which answers.
  Machine working_host_;  ///< As seen through that.
};

}  // namespace gpuprep
