#pragma once

#include <map>

#include "engine/drivers.h"
#include "engine/engine.h"
#include "engine/hip_runtimes.h"
#include "engine/program.h"
#include "packages/installation.h"
#include "packages/loading.h"
#include "packages/toolkit.h"
#include "packages/xla_toolchain.h"
#include "repair/repair.h"

namespace gpuprep {

/// A program's prospects under a repair.
struct Prediction {
  Report report;
  LinkDirectory directory;  ///< It has no path yet.
};

/// One program on one machine, which can be diagnosed again under any repair without asking anything twice.
class Examination {
 public:
  /// The arguments must outlive it.
  Examination(const DoctorRequest& request, const Context& context, const Program& program, ObjectCache& cache,
              Drivers& drivers);

  /// Of a new process, or of the `running` one, which can only be given files by their full path.
  Prediction evaluate(const Repair& repair, bool running);

  /// A file of the environment's own, by its path inside that; none for any other.
  std::optional<std::string> own_path(const std::string& path) const;

 private:
  /// What the loader does under one choice of libraries.
  struct Replay {
    Strings choice;
    LinkDirectory directory;
    Loading process;                  ///< Before any import.
    std::vector<Loading> loadings{};  ///< Of the frameworks, and then of the packages.
    std::vector<Observed> frameworks{};
    std::vector<Observed> packages{};
  };

  Report blank_report() const;
  const Replay& replay_all(const Repair& repair, bool running, const Machine& host);
  Strings load_order(const Repair& repair, bool everything) const;
  std::string tunables_under(const Repair& repair) const;
  Loading start_process(const Repair& repair, bool running, LinkDirectory& directory);
  void apply_fix(const Component& component, Loading& loading) const;
  Observed replay(const Component& component, Loading& loading, const Machine& host);
  void add_package(const Component& component, const Machine& host, Replay& replay);
  Installation installation() const;
  void add_candidates(Observed& framework, const LoaderModel& model, const Report& report);
  void add_toolchain(Observed& framework, const LinkDirectory& directory, const Report& report);
  void add_clashes(Report& report, const std::vector<Loading>& loadings);

  const DoctorRequest* request_;
  const Context* context_;
  const Program* program_;
  ObjectCache* cache_;
  Drivers* drivers_;
  Identifier identifier_;
  ToolchainFinder toolchains_;
  HipRuntimes hip_runtimes_;
  std::optional<Replay> last_;
  InstalledToolkits toolkits_;
  std::map<Soname, std::string> usual_paths_;  ///< The file that each name leads to with no repair.
};

}  // namespace gpuprep
