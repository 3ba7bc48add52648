#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "loader/store.h"
#include "model/package.h"

namespace gpuprep {

/// Lists the wheels and conda packages from their names alone, and decides which package manager is in charge.
void read_packages(Python& python, const Environment& environment, FileStore& store);

/// The versions that a package asks of others, from a wheel's `METADATA` or a `conda-meta` record.
std::map<std::string, std::string> parse_pins(std::string_view text, bool conda);
/// The lowest version that a specifier such as "<10,>=9.8" allows.
std::optional<Version> least_version(std::string_view specifier);
/// The text assigned to `name` in a Python module or by a C `#define`, without quotes. None for `None`.
std::optional<std::string> assigned_value(std::string_view text, std::string_view name);

/// Fills in the package, version and pins of a build, from the first of `names` that is installed beside its module.
void identify_package(Build& build, const Python& python, const Strings& names);

}  // namespace gpuprep
