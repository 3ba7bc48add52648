#pragma once

#include <map>

#include "fs/cached.h"
#include "model/component.h"

namespace gpuprep {

/// A distribution's name in its normal form.
std::string package_name(std::string_view name);
/// Lists the wheels and conda packages from their names alone, and decides which package manager is in charge.
/// `project_directories` are places where the project may be, beside the working directory.
void read_distributions(Python& python, const Environment& environment, const CachedFilesystem& files,
                        const Strings& project_directories = {});

/// Which of a distribution's requirements count.
enum class Requirements {
  all,
  without_extras,
  unconditional,  ///< Those with no marker at all.
};

/// The versions that a distribution asks of others, from a wheel's `METADATA` or a `conda-meta` record.
std::map<std::string, std::string> parse_pins(std::string_view text, bool conda,
                                              Requirements which = Requirements::all);
std::map<std::string, std::string> read_pins(const Filesystem& files, const Distribution& distribution,
                                             Requirements which = Requirements::all);
/// The text assigned to `name` in a Python module or by a C `#define`, without quotes. None for `None`.
std::optional<std::string> assigned_value(std::string_view text, std::string_view name);

/// Whether a wheel has a `RECORD`, and every library and module that it lists is there.
bool has_recorded_files(const Filesystem& files, const Distribution& wheel);

/// The first of `names` that is installed in the directory `site`.
const Distribution* distribution_in(const Python& python, const std::string& site, const Strings& names);

}  // namespace gpuprep
