#pragma once

#include "model/report.h"

namespace gpuprep {

/// The verdicts and the findings, the gravest first, that follow from the facts. It reads nothing else.
Report evaluate(Facts facts);

/// Whether a build is for the CPU alone, and only there for a distribution that has something else for the GPU.
bool is_incidental_cpu_build(const Component& component, const Facts& facts);

}  // namespace gpuprep
