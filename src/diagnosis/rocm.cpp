// How a ROCm build and AMD's cards match, and a build for one vendor on the other's cards.
#include "diagnosis/install_advice.h"
#include "diagnosis/rules.h"
#include "vendors/amd/gfx.h"
#include "vendors/amd/rules.h"

namespace gpuprep {
namespace {

/// An override that gives a card another generation's code. The runtime takes it, and no kernel runs.
bool is_mistaken(const CudaDevice& device, const Machine& host) {
  const Gpu* gpu = host.gpu_of(device);
  return gpu != nullptr && gpu->kfd && !gpu->kfd->gfx.empty() &&
         gfx_version(device.gfx).part(0) != gfx_version(gpu->kfd->gfx).part(0);
}

Findings unreadable_code_findings(const Build& build, const CudaDriver& hip, const Report& report) {
  Findings findings;
  for (const GpuCode& code : build.code) {
    const auto too_new = [&](const RuntimeLimit& limit) {
      return hip.cuda_version && hip.cuda_version->release() <= limit.up_to && limit.lacks_compression &&
             code.compression >= limit.lacks_compression;
    };
    const auto& limits = report.knowledge->amd.runtime_limits;
    if (code.damaged) {
      findings.push_back({FindingId::library_corrupt,
                          Severity::error,
                          formatted("the GPU code in {} is damaged", paths::name(code.path)),
                          {code.path + ": " + code.problem},
                          reinstall_framework(report, build)});
    } else if (!code.problem.empty()) {
      findings.push_back({FindingId::not_checked,
                          Severity::warning,
                          formatted("the GPU code of {} was not read", paths::name(code.path)),
                          {code.path + ": " + code.problem},
                          {manual("see whether it computes: `gpuprep doctor --verify`")}});
    } else if (std::any_of(limits.begin(), limits.end(), too_new)) {
      findings.push_back({FindingId::library_too_old,
                          Severity::error,
                          formatted("ROCm's runtime is too old for the GPU code in {}", paths::name(code.path)),
                          {formatted("HIP {} cannot read compressed bundles of version {}", hip.cuda_version->str(),
                                     code.compression)},
                          {manual("use the release of ROCm that it was built with")}});
    }
  }
  return findings;
}

Remedies code_remedies(const FrameworkReport& framework, const Machine& host) {
  Remedies remedies;
  Strings usable;
  for (const Gpu& gpu : host.amd.gpus) {
    if (has(framework.usable, gpu.uuid)) usable.push_back(std::to_string(static_cast<int>(gpu.index)));
  }
  if (!usable.empty())
    remedies.push_back(manual(formatted("use the others alone: `gpuprep run --devices {}`", join(usable, ","))));
  add_alternatives(
      remedies, {manual(framework.build.native ? "build it, and ROCm's libraries, with `--offload-arch` for this card"
                                               : "install a build, and a ROCm, that list this card")});
  return remedies;
}

Findings judge_amd_cards(FrameworkReport& framework, const CudaDriver& hip, const Report& report) {
  const Build& build = framework.build;
  Finding unfit{FindingId::gpu_arch_unsupported, Severity::warning,
                formatted("this build of {} has no code for a GPU", build.title)};
  Finding small{FindingId::gpu_ignored, Severity::warning, formatted("{} passes over a small GPU", build.title)};
  const int least = least_multiprocessors(build, hip, report);
  int listed = 0;
  bool first_works = false;
  for (const CudaDevice& device : hip.devices) {
    CodeFit fit = code_fit(device.gfx, build, report);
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
  small.remedies = {set_variable("to use it", build.quirks.multiprocessors_variable, "1")};
  Findings findings{unfit, small};
  std::erase_if(findings, [](const Finding& finding) { return finding.notes.empty(); });
  return findings;
}

}  // namespace

Findings judge_rocm(FrameworkReport& framework, const Report& report) {
  const Build& build = framework.build;
  const CudaDriver& hip = driver_of(framework, report.host);
  Findings findings = judge_amd_cards(framework, hip, report);
  const bool starts_runtime = !report.host.amd.gpus.empty() || !build.quirks.needs_device_node;
  if (framework.verdict == Verdict::cpu && build.quirks.raises_without_gpu && starts_runtime)
    framework.verdict = Verdict::fails;
  Findings doubts = framework.verdict == Verdict::gpu ? unreadable_code_findings(build, hip, report) : Findings();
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

Findings wrong_vendor_findings(const Build& build, const Report& report) {
  const auto vendor = build.vendor();
  if (!vendor || vendor == report.vendor || report.scope == Scope::build_only || !gpu_matters(report) ||
      !report.host.runtime_of(*vendor).devices.empty() || (has_gpu(report.host, *vendor) && vendor == Vendor::amd))
    return {};
  const auto engines = report.engines();
  const bool another_suits = std::any_of(engines.begin(), engines.end(),
                                         [&](const auto* one) { return one->build.vendor() == report.vendor; });
  if (another_suits && build.side_dependency) return {};
  const bool on_amd = report.vendor == Vendor::amd;
  return {{FindingId::wrong_vendor_build,
           another_suits ? Severity::warning : Severity::error,
           formatted("this build of {} is for {}'s GPUs, and those here are {}'s", build.title,
                     on_amd ? "NVIDIA" : "AMD", on_amd ? "AMD" : "NVIDIA"),
           {on_amd ? "it was built for CUDA, which runs on no AMD card" : "it was built for ROCm"},
           {manual(formatted("{} a {} build of {} in its place", build.native ? "use" : "install",
                             on_amd ? "ROCm" : "CUDA", build.title))}}};
}

}  // namespace gpuprep
