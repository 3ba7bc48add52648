#pragma once

#include <map>

#include "logs/rows.h"

namespace gpuprep {

/// How many messages of each kind were dropped.
using Dropped = std::map<FindingId, uint64_t>;

/// The rules of a `LogFilter` that drops the notices, and the lines that hold one of `expected`.
std::string filter_rules(const Notices& notices, const Strings& expected = {});

}  // namespace gpuprep
