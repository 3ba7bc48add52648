#include "base/format.h"
#include "diagnosis/install.h"
#include "diagnosis/rules.h"

namespace gpuprep {

std::string why_unfit(const Tool& ptxas, const Build& build, const Machine& host) {
  if (!ptxas.version) return "it does not say which version it is";
  const Version& version = *ptxas.version;
  if (version == Version{12, 3, 103}) return "XLA refuses that release, which miscompiles";
  if (version.release() < build.cuda->release())
    return formatted("{} was built for CUDA {}", build.title, build.cuda->str());
  if (host.cuda.cuda_version && host.cuda.cuda_version->part(0) < version.part(0) &&
      version.part(0) > build.cuda->part(0)) {
    return formatted("the driver cannot load code from CUDA {}", version.part(0));
  }
  for (const CudaDevice& device : host.cuda.devices) {
    if (version.part(0) >= 13 && version.part(0) > build.cuda->part(0) && device.capability &&
        device.capability < Version{7, 5}) {
      return "it no longer compiles for the " + device.name;
    }
  }
  return "";
}

Findings toolchain_findings(const FrameworkReport& framework, const Report& report) {
  if (!framework.toolchain) return {};
  const Toolchain& toolchain = *framework.toolchain;
  const Build& build = framework.build;
  const auto fit = std::find_if(toolchain.other_ptxas.begin(), toolchain.other_ptxas.end(),
                                [&](const Tool& tool) { return why_unfit(tool, build, report.host).empty(); });
  Findings findings;
  Finding missing{FindingId::xla_toolchain_missing, Severity::warning, "", {}, {install_toolchain(report, build)}};
  if (!toolchain.ptxas) {
    missing.subjects.emplace_back("ptxas");
    if (fit != toolchain.other_ptxas.end()) missing.notes.push_back("there is one at " + fit->path);
  } else if (const std::string why = why_unfit(*toolchain.ptxas, build, report.host); !why.empty()) {
    const Tool& ptxas = *toolchain.ptxas;
    Finding& finding = findings.emplace_back(
        Finding{FindingId::ptxas_shadowed, Severity::warning, "XLA will compile with an unsuitable ptxas"});
    finding.notes = {formatted("{}{} wins by {}, and {}", ptxas.path,
                               ptxas.version ? " (" + ptxas.version->str() + ")" : "", ptxas.rule, why)};
    if (fit != toolchain.other_ptxas.end()) finding.notes.push_back("the one to use is " + fit->path);
    finding.help = {fit != toolchain.other_ptxas.end() ? formatted("put {} first on PATH", paths::parent(fit->path))
                                                       : install_toolchain(report, build)};
    finding.subjects = {"ptxas"};
  }
  if (!toolchain.libdevice) {
    missing.subjects.emplace_back("libdevice");
    if (!toolchain.other_libdevice.empty())
      missing.notes.push_back("there is one at " + toolchain.other_libdevice[0].path);
  }
  if (!missing.subjects.empty()) {
    missing.message = formatted("XLA will not find {}", listing(missing.subjects));
    missing.notes.push_back(build.quirks.compiles_for_card
                                ? "JAX compiles every operation with XLA"
                                : "only code that XLA compiles fails on this, but Keras does so by default");
    findings.push_back(missing);
  }
  return findings;
}

}  // namespace gpuprep
