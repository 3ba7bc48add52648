#pragma once

#include "knowledge/knowledge.h"
#include "rules/faults.h"
#include "vendors/vendors.h"

// The rules behind `diagnose`, a file for each subject. All are pure.
namespace gpuprep {

Findings library_findings(const Observed& framework, const std::vector<Fault>& faults, const Report& report);
/// Wheels that overwrite each other, and frameworks that cannot share a process.
Findings conflict_findings(const Report& report);
Findings toolchain_findings(const Observed& framework, const Report& report);
/// Why a `ptxas` will not do; empty if it will.
std::string why_unfit(const Tool& ptxas, const Component& component, const Report& report);
/// Whether the `ptxas` that XLA finds will do, or XLA needs none.
bool has_fit_ptxas(const Toolchain& toolchain, const Component& component, const Report& report);

/// Why a compiler of this release cannot serve one of the cards; empty if it serves all. One that is older than the
/// newest card needs is let pass if `may_be_old`, and one that has dropped the oldest if `may_be_new`.
std::string why_unfit_for_cards(const Version& release, bool may_be_old, bool may_be_new, const Report& report);

/// Sets a GPU package's verdict, and returns its own findings. Its parent has been judged. `imports` says that a trial
/// has imported it, so that no fault of the import counts.
Findings package_findings(Observed& package, bool imports, const Report& report);
Findings compiler_findings(const Observed& package, const Report& report);
/// An error means that the import fails.
Findings numpy_findings(const Observed& framework, const Report& report);
Findings mask_findings(const Component& component, const Report& report);
Findings symbol_clash_findings(const Observed& package);
Findings shared_memory_findings(const Report& report);

/// Lets a package's successful import correct its verdict and its findings.
void apply_import(Observed& package, Findings& findings, const Report& report);
/// Lets the framework's trial correct its verdict and its findings.
void apply_trial(Observed& framework, Findings& findings, const Report& report);

/// The size below which a build passes over one of these cards.
int least_multiprocessors(const Component& component, const GpuRuntime& driver, const Report& report);
/// The rules that differ between vendors, in cuda.cpp and rocm.cpp.
struct ToolkitRules {
  /// As `judge_framework`, for a build that starts and has the libraries without which it uses the CPU.
  Findings (*judge)(Observed& framework, const Report& report);
  /// What else is wrong with a framework for which a GPU matters. It may lower the verdict.
  Findings (*further_findings)(Observed& framework, const Report& report);
  Remedies (*install_libraries)(const Report& report, const Component& component, const std::vector<Soname>& sonames);
  /// What a package cannot read in a mask.
  Findings (*mask_findings)(const Component& component, const Report& report);
  /// How many GPUs a build says that it has, which it need not have asked the runtime.
  int (*stated_count)(const Component& component, const Report& report, int listed);
};
extern const ToolkitRules cuda_rules;
extern const ToolkitRules rocm_rules;
const ToolkitRules& rules_for(const Component& component);

Findings wrong_vendor_findings(const Component& component, const Report& report);
/// Sets the verdict, the count and the usable devices, and returns the findings on how the build and the cards match.
Findings judge_framework(Observed& framework, const std::vector<Fault>& faults, const Report& report);

}  // namespace gpuprep
