#pragma once

#include "engine/fix.h"
#include "report/json.h"
#include "report/terminal.h"

namespace gpuprep {

/// What a step cures, and what it runs or writes.
std::string render_fix_step(const FixStep& step, const Style& style);
/// What an undo has put back, and what it has kept.
std::string render_undone(const UndoSummary& undone, const Style& style);
Json fix_json(const FixResult& result);

}  // namespace gpuprep
