#include "rules/install_advice.h"
#include "rules/rules.h"

namespace gpuprep {

std::string why_unfit_for_cards(const Version& release, bool may_be_old, bool may_be_new, const Report& report) {
  const NvidiaData& nvidia = report.knowledge->nvidia;
  for (const RuntimeDevice& device : report.host.cuda.devices) {
    for (const auto& [capability, first] : nvidia.least_ptxas) {
      if (device.capability < capability || release >= first || may_be_old) continue;
      return formatted("only {} or later compiles for the {}", first.str(), device.name);
    }
    if (!may_be_new && device.capability && device.capability < nvidia.release(release.part(0)).least_capability)
      return "it no longer compiles for the " + device.name;
  }
  return "";
}

std::string why_unfit(const Tool& ptxas, const Component& component, const Report& report) {
  const Machine& host = report.host;
  const NvidiaData& nvidia = report.knowledge->nvidia;
  if (!ptxas.version) return "it does not say which version it is";
  const Version& version = *ptxas.version;
  if (has(nvidia.refused_ptxas, version.str())) return "XLA refuses that release, which miscompiles";
  if (version < component.quirks.ptxas.least)
    return formatted("{} writes PTX for {} or later", component.title, component.quirks.ptxas.least->str());
  if (version.part(0) < component.code.cuda->part(0))
    return formatted("{} was built for CUDA {}", component.title, component.code.cuda->str());
  if (host.cuda.version && host.cuda.version->part(0) < version.part(0) &&
      version.part(0) > component.code.cuda->part(0)) {
    return formatted("the driver cannot load code from CUDA {}", version.part(0));
  }
  return why_unfit_for_cards(version, component.quirks.ptxas.may_be_old,
                             version.part(0) <= component.code.cuda->part(0), report);
}

bool has_fit_ptxas(const Toolchain& toolchain, const Component& component, const Report& report) {
  return component.quirks.ptxas.is_optional ||
         (toolchain.ptxas && why_unfit(*toolchain.ptxas, component, report).empty());
}

Findings toolchain_findings(const Observed& framework, const Report& report) {
  if (!framework.toolchain) return {};
  const Toolchain& toolchain = *framework.toolchain;
  const Component& component = framework;
  const auto fit = std::find_if(toolchain.other_ptxas.begin(), toolchain.other_ptxas.end(),
                                [&](const Tool& tool) { return why_unfit(tool, component, report).empty(); });
  Findings findings;
  // A framework that compiles every operation cannot do without.
  const Severity severity = component.quirks.compiles_for_card ? Severity::error : Severity::warning;
  Finding missing{FindingId::xla_toolchain_missing, severity, ""};
  const bool ptxas_fits = has_fit_ptxas(toolchain, component, report);
  if (!ptxas_fits && !toolchain.ptxas) {
    missing.subjects.emplace_back("ptxas");
    if (fit != toolchain.other_ptxas.end()) missing.notes.push_back("there is one at " + fit->path);
  } else if (!ptxas_fits) {
    const std::string why = why_unfit(*toolchain.ptxas, component, report);
    const Tool& ptxas = *toolchain.ptxas;
    Finding& finding = findings.emplace_back(
        Finding{FindingId::ptxas_shadowed, severity, "XLA will compile with an unsuitable ptxas"});
    finding.notes = {formatted("{}{} wins by {}, and {}", ptxas.path,
                               ptxas.version ? " (" + ptxas.version->str() + ")" : "", ptxas.found_by.describe(), why)};
    if (fit != toolchain.other_ptxas.end()) finding.notes.push_back("the one to use is " + fit->path);
    finding.remedies = fit != toolchain.other_ptxas.end() ? Remedies{prepend_to_path("PATH", paths::parent(fit->path))}
                                                          : install_toolchain(report, component);
    const std::string& variable = component.quirks.ptxas.directory_variable;
    if (fit != toolchain.other_ptxas.end() && ptxas.found_by.kind == FoundBy::Kind::data_directory && !variable.empty())
      finding.remedies = {set_variable("name its toolkit", variable, paths::parent(paths::parent(fit->path)))};
    finding.subjects = {"ptxas"};
  }
  if (!toolchain.libdevice) {
    missing.subjects.emplace_back("libdevice");
    if (!toolchain.other_libdevice.empty())
      missing.notes.push_back("there is one at " + toolchain.other_libdevice[0].path);
  }
  if (!missing.subjects.empty()) {
    missing.message = formatted("XLA will not find {}", listing(missing.subjects));
    if (!component.data->xla_note.empty()) missing.notes.push_back(component.data->xla_note);
    const bool has_ptxas = !has(missing.subjects, "ptxas") || fit != toolchain.other_ptxas.end();
    if (!has_ptxas || (!toolchain.libdevice && toolchain.other_libdevice.empty()))
      missing.remedies = install_toolchain(report, component);
    if (missing.remedies.empty())
      missing.remedies = {
          manual("name the directory that has bin/ptxas and nvvm/ in `XLA_FLAGS=--xla_gpu_cuda_data_dir=`")};
    findings.push_back(missing);
  }
  return findings;
}

}  // namespace gpuprep
