#pragma once

#include "engine/fix.h"
#include "report/json.h"
#include "report/terminal.h"

namespace gpuprep {

/// What a step cures, and what it runs or writes.
std::string render_fix_step(const FixStep& step, const Style& style);
Json fix_json(const FixResult& result);

}  // namespace gpuprep
