// How a ROCm build and AMD's cards match.
#include "rules/install_advice.h"
#include "rules/rules.h"
#include "vendors/amd/gfx.h"
#include "vendors/amd/rules.h"

namespace gpuprep {
namespace {

/// An override that gives a card another generation's code. The runtime takes it, and no kernel runs.
bool is_mistaken(const RuntimeDevice& device, const Machine& host) {
  const Gpu* gpu = host.gpu_of(device);
  return gpu != nullptr && gpu->kfd && !gpu->kfd->gfx.empty() &&
         gfx_version(device.gfx).part(0) != gfx_version(gpu->kfd->gfx).part(0);
}

Findings unreadable_code_findings(const Component& component, const GpuRuntime& hip, const Report& report) {
  Findings findings;
  for (const GpuCode& code : component.code.hip) {
    const auto too_new = [&](const RuntimeLimit& limit) {
      return hip.version && hip.version->release() <= limit.up_to && limit.lacks_compression &&
             code.compression >= limit.lacks_compression;
    };
    const auto& limits = report.knowledge->amd.runtime_limits;
    if (code.damaged) {
      findings.push_back({FindingId::library_corrupt,
                          Severity::error,
                          formatted("the GPU code in {} is damaged", paths::name(code.path)),
                          {code.path + ": " + code.problem},
                          reinstall_framework(report, component)});
    } else if (!code.problem.empty()) {
      findings.push_back({FindingId::not_checked,
                          Severity::warning,
                          formatted("the GPU code of {} was not read", paths::name(code.path)),
                          {code.path + ": " + code.problem},
                          {manual("see whether it computes: `gpuprep doctor --verify`")}});
    } else if (std::any_of(limits.begin(), limits.end(), too_new)) {
      findings.push_back(
          {FindingId::library_too_old,
           Severity::error,
           formatted("ROCm's runtime is too old for the GPU code in {}", paths::name(code.path)),
           {formatted("HIP {} cannot read compressed bundles of version {}", hip.version->str(), code.compression)},
           {manual("use the release of ROCm that it was built with")}});
    }
  }
  return findings;
}

Remedies code_remedies(const Observed& framework, const Machine& host) {
  Remedies remedies;
  Strings usable;
  for (const Gpu& gpu : host.amd.gpus) {
    if (has(framework.usable, gpu.uuid)) usable.push_back(std::to_string(static_cast<int>(gpu.index)));
  }
  if (!usable.empty())
    remedies.push_back(manual(formatted("use the others alone: `gpuprep run --devices {}`", join(usable, ","))));
  add_alternatives(remedies,
                   {manual(framework.is_native() ? "build it, and ROCm's libraries, with `--offload-arch` for this card"
                                                 : "install a build, and a ROCm, that list this card")});
  return remedies;
}

Findings judge_amd_cards(Observed& framework, const GpuRuntime& hip, const Report& report) {
  const Component& component = framework;
  Finding unfit{FindingId::gpu_arch_unsupported, Severity::warning,
                formatted("this build of {} has no code for a GPU", component.title)};
  Finding small{FindingId::gpu_ignored, Severity::warning, formatted("{} passes over a small GPU", component.title)};
  const int least = least_multiprocessors(component, hip, report);
  int listed = 0;
  bool first_works = false;
  for (const RuntimeDevice& device : hip.devices) {
    CodeFit fit = code_fit(device.gfx, component, report);
    if (!fit.why.empty()) {
      add_once(unfit.notes, formatted("the {} is {}; {}", device.name, device.gfx, fit.why));
    } else if (device.multiprocessors && device.multiprocessors < least) {
      fit = {false, false};
      small.notes.push_back(
          formatted("the {} has {} compute units, and the least is {}", device.name, *device.multiprocessors, least));
    }
    const bool works = fit.works && !is_mistaken(device, report.host);
    if (works) framework.usable.push_back(device.uuid);
    // Programs compute on the first device unless told otherwise.
    if (!fit.listed || listed++ > 0) continue;
    first_works = works;
    if (!fit.works) unfit.severity = Severity::error;
  }
  framework.gpu_count = listed;
  framework.verdict = listed == 0 ? Verdict::cpu : first_works ? Verdict::gpu : Verdict::fails;
  if (framework.verdict == Verdict::fails) framework.doubtful_stage = Stage::computing;
  if (listed == 0) unfit.severity = small.severity = Severity::error;
  unfit.remedies = code_remedies(framework, report.host);
  small.remedies = {set_variable("to use it", component.quirks.cards.multiprocessors_variable, "1")};
  Findings findings{unfit, small};
  std::erase_if(findings, [](const Finding& finding) { return finding.notes.empty(); });
  return findings;
}

Findings judge_rocm(Observed& framework, const Report& report) {
  const Component& component = framework;
  const GpuRuntime& hip = driver_of(framework, report.host);
  Findings findings = judge_amd_cards(framework, hip, report);
  const bool starts_runtime = !report.host.amd.gpus.empty() || !component.quirks.needs_device_node;
  if (framework.verdict == Verdict::cpu && component.quirks.raises_without_gpu && starts_runtime)
    framework.verdict = Verdict::fails;
  Findings doubts = framework.verdict == Verdict::gpu ? unreadable_code_findings(component, hip, report) : Findings();
  if (!hip.probe.detail.empty() && (hip.probe.state == ProbeState::unasked || hip.probe.state == ProbeState::absent)) {
    doubts.push_back({FindingId::not_checked,
                      Severity::warning,
                      "ROCm's runtime could not be asked",
                      {hip.probe.detail},
                      {manual("ask the framework itself: `gpuprep doctor --verify`")}});
  }
  if (!doubts.empty() || (report.vendor == Vendor::amd && may_have_unseen_amd_gpu(report.host))) {
    framework.verdict = has_error(doubts) ? Verdict::fails : Verdict::unknown;
    if (has_error(doubts)) framework.doubtful_stage = Stage::computing;
    if (has_error(doubts)) framework.usable.clear();
    if (!has_error(doubts)) framework.gpu_count.reset();
  }
  append(findings, doubts);
  return findings;
}

/// The host's findings are of the first ROCm build's runtime, unless they are of NVIDIA's.
Findings own_runtime_findings(Observed& framework, const Report& report) {
  const GpuRuntime& hip = driver_of(framework, report.host);
  const bool is_hosts = report.vendor == Vendor::amd && hip.devices.size() == report.host.amd.hip.devices.size();
  return report.scope == Scope::build_only || is_hosts ? Findings() : amd_findings(hip, report);
}

Remedies install_rocm(const Report&, const Component& component, const std::vector<Soname>& sonames) {
  Strings names;
  for (const Soname& soname : sonames) names.push_back(soname.str());
  return {
      manual(formatted("install ROCm{} with {}, or load its module; name it in ROCM_PATH unless it is under /opt",
                       component.code.rocm ? formatted(" {}", component.code.rocm->part(0)) : "", listing(names, 3)))};
}

}  // namespace

const ToolkitRules rocm_rules{judge_rocm, own_runtime_findings, install_rocm,
                              [](const Component&, const Report&) { return Findings(); },
                              [](const Component&, const Report&, int listed) { return listed; }};

}  // namespace gpuprep
