#pragma once

#include "model/report.h"

namespace gpuprep {

/// From what a report has observed, sets its verdicts and its findings, the gravest first.
void diagnose(Report& report);
/// Whether a build is for the CPU alone, and only there for a distribution that has something else for the GPU.
bool is_cpu_side_dependency(const Component& component, const Report& report);

}  // namespace gpuprep
