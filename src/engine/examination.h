#pragma once

#include <map>
#include <string>

#include "engine/drivers.h"
#include "engine/engine.h"
#include "engine/program.h"
#include "packages/framework.h"
#include "packages/xla_toolchain.h"
#include "remedy/repair.h"

namespace gpuprep {

/// A program's prospects under a repair.
struct Outcome {
  Report report;
  LinkFolder folder;  ///< It has no path yet.
};

/// One program on one machine, which can be diagnosed again under any repair without asking anything twice.
class Examination {
 public:
  /// The arguments must outlive it.
  Examination(const Question& question, const Context& context, const Subject& subject, FileStore& store,
              Drivers& drivers);

  /// Of a new process, or of the `running` one, which can only be given files by their full path.
  Outcome evaluate(const Repair& repair, bool running);

 private:
  Report blank_report() const;
  const std::vector<Place>& places();
  Strings load_order(const Repair& repair, bool everything) const;
  Loading start_process(const Repair& repair, bool running, LinkFolder& folder);
  FrameworkReport replay(const Build& build, Loading& loading, const Host& host);
  void add_candidates(FrameworkReport& framework, const LoaderModel& model, const Host& host);
  void add_toolchain(FrameworkReport& framework, const LinkFolder& folder, const Host& host);
  void add_clashes(Report& report, const std::vector<Loading>& loadings);

  const Question* question_;
  const Context* context_;
  const Subject* subject_;
  FileStore* store_;
  Drivers* drivers_;
  Identifier identifier_;
  ToolchainFinder toolchains_;
  std::optional<std::vector<Place>> places_;
  std::map<std::string, std::string> usual_paths_;  ///< The file that each name leads to with no repair.
};

}  // namespace gpuprep
