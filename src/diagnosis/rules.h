#pragma once

#include "diagnosis/faults.h"
#include "knowledge/knowledge.h"
#include "vendors/nvidia/rules.h"

// The rules behind `diagnose`, a file for each subject. All are pure.
namespace gpuprep {

Findings library_findings(const FrameworkReport& framework, const std::vector<Fault>& faults, const Report& report);
/// Wheels that overwrite each other, and frameworks that cannot share a process.
Findings conflict_findings(const Report& report);
Findings toolchain_findings(const FrameworkReport& framework, const Report& report);
/// Why a `ptxas` will not do; empty if it will.
std::string why_unfit(const Tool& ptxas, const Build& build, const Report& report);
/// Whether the `ptxas` that XLA finds will do, or XLA needs none.
bool has_fit_ptxas(const Toolchain& toolchain, const Build& build, const Report& report);

/// Lets the framework's trial correct its verdict and its findings.
void apply_trial(FrameworkReport& framework, Findings& findings, const Report& report);

/// Sets the verdict, the count and the usable devices, and returns the findings on how the build and the cards match.
Findings judge_framework(FrameworkReport& framework, const std::vector<Fault>& faults, const Report& report);

}  // namespace gpuprep
