#pragma once

#include "model/facts.h"

namespace gpuprep {

/// Gives a finding's remedies the form that suits where the program is: lines of a Dockerfile for an image, and
/// requirements for a lock file, where there is no environment to run a command in.
void address_to_medium(Finding& finding, Medium medium);

}  // namespace gpuprep
