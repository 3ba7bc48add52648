#pragma once

#include "model/report.h"

namespace gpuprep {

/// From what a report has observed, sets its verdicts and its findings, the gravest first.
void diagnose(Report& report);

}  // namespace gpuprep
