#pragma once

#include "model/finding.h"

namespace gpuprep {

/// The command that carries out a remedy; empty if it is not one to run.
Strings command_of(const Remedy& remedy);

/// A finding's remedies in words, a line for each with its next steps. What is to be pasted stands in backticks.
Strings help_lines(const Finding& finding);

}  // namespace gpuprep
