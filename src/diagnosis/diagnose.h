#pragma once

#include "model/report.h"

namespace gpuprep {

/// From what a report has observed, sets its verdicts and its findings, the gravest first.
void diagnose(Report& report);

/// Whether there is any sign of an NVIDIA GPU, working or not.
bool has_gpu(const Machine& host);
/// Whether it is worth the user's while to hear of what only matters with a GPU.
bool gpu_matters(const Report& report);

}  // namespace gpuprep
