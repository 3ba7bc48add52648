#pragma once

#include "base/json.h"
#include "model/machine.h"

namespace gpuprep {

/// The "host" object that `doctor` and `list` share.
Json host_json(const Machine& host);
/// Its inverse. Throws as `FieldReader` does.
Machine read_host(const SavedJson& saved);

std::string_view name_of(Vendor vendor);
std::string_view name_of(ProbeState state);
std::string_view name_of(ComputeMode mode);

}  // namespace gpuprep
