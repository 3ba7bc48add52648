#pragma once

#include "engine/assign.h"
#include "engine/engine.h"
#include "engine/program.h"

namespace gpuprep {

/// For packages that choose a GPU by rank: tells them which are this rank's, or warns that they will not find theirs.
void suit_rank_packages(SetupResult& setup, const Assignment& assignment, const std::vector<Component>& components,
                        const Program& program, const Launch& launch);

}  // namespace gpuprep
