#pragma once

#include <map>
#include <set>

#include "model/plan.h"
#include "model/soname.h"

namespace gpuprep {

/// What has been chosen so far to cure a program. It grows a step at a time, and is evaluated after each.
struct Repair {
  std::map<Soname, Symlink> libraries;
  std::set<Soname> by_full_path;  ///< The search does not reach the links of these, or reaches them too late.
  bool preloads_all = false;      ///< There is no link directory, so each library is loaded by its full path.
  std::vector<Symlink> tools;     ///< They make a directory that XLA takes for a toolkit.
  Strings tool_variables;         ///< These must name that directory.
  VariableChanges variables;
  std::set<std::pair<Soname, std::string>> tried;  ///< Each library, with a file that has been tried for it.

  bool empty() const { return libraries.empty() && tools.empty() && variables.empty(); }
  void link(const Soname& soname, const std::string& target, const std::string& reason) {
    libraries.insert_or_assign(soname, Symlink{soname.str(), target, reason});
  }
};

}  // namespace gpuprep
