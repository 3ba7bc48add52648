#pragma once

#include "base/json.h"
#include "fix/step.h"

namespace gpuprep {

/// Fills in a step from a file of format 1, which saved whole trees and did not record who changed what in them.
/// `file` is that file's name. It throws the errors of the JSON library and of the file system.
JournalStep read_step_format_1(const SavedJson& stored, JournalStep step, const std::string& file);

}  // namespace gpuprep
