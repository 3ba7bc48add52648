#pragma once

#include "base/environment.h"
#include "base/result.h"
#include "model/plan.h"

namespace gpuprep {

/// Where link directories may be kept, the best first: the user's cache, the runtime directory, then temporary
/// directories.
Strings cache_roots(const Environment& environment);

/// Makes sure that a directory called `name` with exactly this content exists, privately, under the first root that can
/// have it, and returns its path. It appears whole or not at all. Directorys unused for 60 days are removed on the way.
Result<std::string> provide_directory(const LinkDirectory& directory, const std::string& name,
                                      const Environment& environment);

}  // namespace gpuprep
