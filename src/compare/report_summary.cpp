#include "compare/report_summary.h"

#include <array>
#include <map>

#include "base/units.h"
#include "knowledge/clusters.h"
#include "model/machine_json.h"

namespace gpuprep {
namespace {

/// The starts of variables that differ between like nodes by design. The number of GPUs shown stands for the masks.
constexpr std::array<std::string_view, 7> per_task_variables{"CUDA_VISIBLE_DEVICES",
                                                             "GPU_DEVICE_ORDINAL",
                                                             "NVIDIA_VISIBLE_DEVICES",
                                                             "ROCR_VISIBLE_DEVICES",
                                                             "HIP_VISIBLE_DEVICES",
                                                             "SLURM",
                                                             "GPUPREP_"};

std::string card_description(const Gpu& gpu) {
  Strings details;
  if (gpu.memory_total_bytes) details.push_back(format_bytes(*gpu.memory_total_bytes));
  if (gpu.capability) details.push_back("capability " + gpu.capability->str());
  if (gpu.kfd) details.push_back(gpu.kfd->gfx);
  if (gpu.compute_mode > ComputeMode::shared) details.push_back(formatted("{} mode", name_of(*gpu.compute_mode)));
  if (gpu.mig_enabled == true) details.push_back(counted(gpu.mig_instances.size(), "MIG instance"));
  return gpu.name + (details.empty() ? "" : " (" + join(details, ", ") + ")");
}

}  // namespace

void ReportSummary::add(Fact::Kind kind, std::string name, std::string value, std::string framework) {
  if (!value.empty()) facts.push_back({kind, std::move(name), std::move(value), std::move(framework)});
}

void ReportSummary::add_host(const SavedReport& report) {
  const Machine& machine = report.host;
  const Probe& probe = machine.cuda.probe;
  std::map<std::string, size_t> kinds;
  for (const Gpu& gpu : machine.all_gpus()) ++kinds[card_description(gpu)];
  Strings cards;
  for (const auto& [kind, count] : kinds) cards.push_back(formatted("{} x {}", count, kind));
  description = (cards.empty() ? "no GPU" : join(cards, " + ")) +
                (machine.driver_version ? "; driver " + *machine.driver_version : "");
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, std::string>>{
           {"scope", report.scope},
           {"driver", machine.driver_version.value_or("")},
           {"driver's CUDA", machine.cuda.cuda_version ? machine.cuda.cuda_version->str() : ""},
           {"driver state", std::string(name_of(probe.state))},
           {"driver error", probe.state == ProbeState::failed ? std::to_string(probe.code) : ""},
           {"driver library", probe.path},
           {"container", machine.system.container.value_or("")},
           {"GPUs", join(cards, " + ")},
           {"GPUs shown to CUDA", std::to_string(machine.cuda.devices.size())},
           {"amdgpu", machine.amd.module_version},
           {"HIP", machine.amd.hip.cuda_version ? machine.amd.hip.cuda_version->str() : ""},
           {"GPUs shown to HIP", machine.amd.gpus.empty() ? "" : std::to_string(machine.amd.hip.devices.size())},
           {"python", report.python}}) {
    add(Fact::Kind::host, name, value);
  }
}

void ReportSummary::add_framework(const SavedReport::Framework& framework) {
  const std::string& name = framework.name;
  const std::string version = framework.version.empty() ? "installed" : framework.version;
  frameworks.push_back(name);
  add(Fact::Kind::framework, name, version);
  const auto detail = [&](const std::string& what, std::string value) {
    add(Fact::Kind::framework, name + " " + what, std::move(value), name);
  };
  detail("verdict", framework.verdict);
  detail("GPUs", framework.gpu_count ? std::to_string(*framework.gpu_count) : "");
  detail("build", framework.build);
  detail("CUDA", framework.cuda_version);
  detail("ROCm", framework.rocm_version);
  for (const SavedReport::File& file : framework.files) {
    Strings parts{file.state, file.version, file.path.empty() ? "" : "at " + file.path};
    std::erase(parts, "");
    detail(file.name, join(parts, " "));
  }
}

ReportSummary::ReportSummary(const SavedReport& report) : host(report.host.name), findings(report.findings) {
  add_host(report);
  for (const auto& [name, value] : report.variables.values()) {
    const auto is_it = [&name = name](std::string_view start) { return name.starts_with(start); };
    if (!is_job_variable(name) && std::none_of(per_task_variables.begin(), per_task_variables.end(), is_it))
      add(Fact::Kind::variable, "$" + name, shell_quote(value));
  }
  for (const SavedReport::Framework& framework : report.frameworks) {
    add_framework(framework);
    undecided = undecided || framework.verdict == name_of(Verdict::unknown);
    description += formatted("; {} {}: {}", framework.name, framework.version.empty() ? "installed" : framework.version,
                             framework.verdict);
  }
  for (const SavedReport::Framework& package : report.packages) add_framework(package);
  for (const SavedReport::Finding& finding : findings) {
    has_error = has_error || finding.severity == name_of(Severity::error);
    // A message may quote what is proper to one node, so only the id counts.
    const std::string owner = finding.framework + finding.package;
    add(Fact::Kind::finding, "finding " + finding.id + (owner.empty() ? "" : " in " + owner), finding.severity);
  }
}

}  // namespace gpuprep
