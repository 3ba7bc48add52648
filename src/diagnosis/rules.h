#pragma once

#include "diagnosis/faults.h"
#include "model/report.h"

// The rules behind `diagnose`, a file for each subject. All are pure.
namespace gpuprep {

/// Why a driver shows no device, or what is amiss although it shows some.
Findings driver_findings(const CudaDriver& driver, const Report& report);
/// What the mask, MIG, the compute mode and other processes do to the devices.
Findings device_findings(const CudaDriver& driver, const Report& report);
/// Why a device can take no context now; empty if it can.
std::string why_closed(const CudaDevice& device, const Machine& host);

Findings library_findings(const FrameworkReport& framework, const std::vector<Fault>& faults, const Report& report);
/// Wheels that overwrite each other, and frameworks that cannot share a process.
Findings package_findings(const Report& report);
Findings toolchain_findings(const FrameworkReport& framework, const Report& report);
/// Why a `ptxas` will not do; empty if it will.
std::string why_unfit(const Tool& ptxas, const Build& build, const Machine& host);

/// Sets the verdict, the count and the usable devices, and returns the findings on how the build and the cards match.
Findings judge_framework(FrameworkReport& framework, const std::vector<Fault>& faults, const Report& report);

}  // namespace gpuprep
