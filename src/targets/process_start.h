#pragma once

#include "loading/installation.h"
#include "loading/loading.h"
#include "model/repair.h"

namespace gpuprep {

/// How a repair's libraries reach a process.
enum class RepairRoute {
  links,       ///< Through the link directory, and by full path where the search does not come there.
  preloader,   ///< Only by full path where that is needed, since a wrapper script sets its own search path.
  full_paths,  ///< Each is loaded by its full path.
};

/// The model of a process that has started under a repair.
struct StartedProcess {
  Loading loading;
  LinkDirectory directory;  ///< It has the libraries and the preloads, and a path that stands for the real one.
};

/// `usual_paths` has the file that each name leads to with no repair.
StartedProcess start_process(ProcessStart start, const Repair& repair, RepairRoute route,
                             const std::map<Soname, std::string>& usual_paths, const Installation& installation);

}  // namespace gpuprep
