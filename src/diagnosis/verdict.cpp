// Sources: "GPU compilation" in the nvcc manual, NVIDIA's notes on minor-version compatibility, cuDNN's support matrix.
#include "diagnosis/install_advice.h"
#include "diagnosis/rules.h"
#include "vendors/nvidia/mask.h"

namespace gpuprep {
namespace {

/// The first cuDNN that has dropped a card, if an earlier one of the same major version has not.
std::optional<Version> first_cudnn_without(const Version& card, const Version& cudnn, const ReleaseTable& table) {
  bool served = false;
  for (const Release& release : table.releases) {
    const Version version = *Version::parse(release.version);
    if (version.part(0) != cudnn.part(0)) continue;
    if (card < release.least_capability()) return served ? std::optional(version.release()) : std::nullopt;
    served = true;
  }
  return std::nullopt;
}

/// Empty if the cuDNN that loads has code for the card.
std::string why_cudnn_unfit(const Version& card, const FrameworkReport& framework, const Knowledge& knowledge,
                            std::optional<Version>& first_unfit) {
  const Library* cudnn = framework.library("libcudnn");
  if (cudnn == nullptr || !cudnn->file || !cudnn->file->version) return "";
  const Version& version = *cudnn->file->version;
  const Version cuda = cudnn->file->cuda.value_or(framework.build.cuda.value_or(Version{0}));
  const ReleaseTable& table =
      knowledge.releases.of(knowledge.nvidia.wheel_for(knowledge.nvidia.at("libcudnn"), cuda.part(0)));
  const Release* release = table.at_or_before(version);
  if (release == nullptr || card >= release->least_capability()) return "";
  first_unfit = first_cudnn_without(card, version, table);
  return formatted("cuDNN {} needs {} or more", version.str(), release->least_capability().str());
}

/// How one card suits a build.
struct Suitability {
  bool listed = true;
  bool works = true;
  FindingId id = FindingId::gpu_arch_unsupported;
  std::string note{};                    ///< Empty if all is well.
  std::optional<Version> unfit_cudnn{};  ///< Set if an older one than this is all it takes.
};

Suitability code_suitability(const CudaDevice& device, const FrameworkReport& framework, const CudaDriver& driver,
                             const Knowledge& knowledge) {
  const Build& build = framework.build;
  const Version& card = *device.capability;
  const std::string subject = formatted("the {} has compute capability {}", device.name, card.str());
  const auto refusal = [&](const std::string& why) {
    return Suitability{true, false, FindingId::gpu_arch_unsupported, subject + "; " + why};
  };
  if (card < build.quirks.least_capability) {
    return {false, false, FindingId::gpu_arch_unsupported,
            formatted("{}; {} ignores cards below {}", subject, build.title, build.quirks.least_capability->str())};
  }
  if (build.quirks.most_capability && card > build.quirks.most_capability)
    return refusal("this release compiles for nothing above " + build.quirks.most_capability->str());
  Strings names;
  for (const Architecture& one : build.architectures) names.push_back(one.str());
  const CardCode code = code_for(card, build.architectures);
  if (code == CardCode::none) {
    return refusal(build.quirks.compiles_for_card
                       ? formatted("this build needs {} or more", build.architectures[0].capability.str())
                       : "the build has code for " + listing(names, 16));
  }
  std::optional<Version> unfit_cudnn;
  if (const std::string why = why_cudnn_unfit(card, framework, knowledge, unfit_cudnn); !why.empty()) {
    Suitability result = refusal(why);
    result.unfit_cudnn = unfit_cudnn;
    return result;
  }
  if (code == CardCode::cubin || build.quirks.compiles_for_card) return {};
  const auto compiler = std::max(build.ptx_cuda, build.cuda ? std::optional(build.cuda->release()) : std::nullopt);
  if (driver.cuda_version && driver.cuda_version < compiler) {
    return refusal(formatted("the build has only PTX for it, from CUDA {}, which this driver is too old to compile",
                             compiler->str()));
  }
  std::string note =
      formatted("{}; the build has code for {}, so the driver must compile its PTX, which can take many minutes",
                subject, listing(names, 16));
  for (const ReportedFault& fault : rows_for(build, build.data->rows().reported)) {
    if (fault.capability.contains(card)) note += formatted("; users report that {} ({})", fault.text, fault.source);
  }
  return {true, true, FindingId::gpu_arch_unsupported, note};
}

Suitability suitability(const CudaDevice& device, const FrameworkReport& framework, const CudaDriver& driver,
                        const Report& report) {
  const int least = least_multiprocessors(framework.build, driver, report);
  if (device.multiprocessors && device.multiprocessors < least) {
    return {
        false, false, FindingId::gpu_ignored,
        formatted("the {} has {} multiprocessors, and the least is {}", device.name, *device.multiprocessors, least)};
  }
  return device.capability ? code_suitability(device, framework, driver, *report.knowledge) : Suitability();
}

void note_unsuited(Findings& findings, const Suitability& card, const FrameworkReport& framework,
                   const Report& report) {
  const Build& build = framework.build;
  auto finding = std::find_if(findings.begin(), findings.end(), [&](const Finding& f) { return f.id == card.id; });
  if (finding == findings.end()) {
    finding = findings.insert(finding, {card.id,
                                        Severity::warning,
                                        formatted("{} passes over a small GPU", build.title),
                                        {},
                                        {set_variable("to use it", build.quirks.multiprocessors_variable, "1")}});
  }
  add_once(finding->notes, card.note);
  if (card.id == FindingId::gpu_ignored || (card.works && finding->notes.size() > 1)) return;
  finding->message = formatted("this build of {} has no {}code for a GPU", build.title, card.works ? "ready " : "");
  if (card.unfit_cudnn) {
    finding->message = "this cuDNN no longer supports a GPU";
    finding->remedies = install_older_cudnn(report, build, *card.unfit_cudnn);
  } else if (card.works) {
    finding->remedies = {set_variable("keep what it compiles", "CUDA_CACHE_MAXSIZE", "4294967296")};
    add_alternatives(finding->remedies, {manual("use a build made for this card")});
  } else {
    finding->remedies = install_other_build(report, build);
    add_alternatives(finding->remedies,
                     {manual("build it for this card, or choose another with `gpuprep run --devices`")});
  }
}

Finding old_driver_finding(const Build& build, const CudaDriver& driver, const Report& report) {
  const int major = build.cuda->part(0);
  Finding finding{FindingId::driver_too_old, Severity::error,
                  formatted("the driver cannot run CUDA {} programs", major)};
  finding.notes = {formatted("driver {}supports CUDA {}; {} was built for CUDA {}",
                             report.host.driver_version ? *report.host.driver_version + " " : "",
                             driver.cuda_version->str(), build.title, build.cuda->str())};
  const std::string least = report.knowledge->nvidia.release(major).least_driver;
  finding.remedies = {manual(
      formatted("upgrade the driver to {} or later", least.empty() ? formatted("one for CUDA {}", major) : least))};
  add_alternatives(finding.remedies, install_other_build(report, build));
  return finding;
}

/// A framework that counts with NVML reads the mask itself, unless that names MIG instances.
int count_by_nvml(const Report& report, int otherwise) {
  const Machine& host = report.host;
  const auto mask = report.variables.get(mask_variable);
  if (host.nvml.state != ProbeState::ready || (mask && mask->starts_with("MIG-"))) return otherwise;
  return static_cast<int>(mask ? count_without_driver(*mask, host.gpus) : host.gpus.size());
}

Findings judge_devices(FrameworkReport& framework, const CudaDriver& driver, const Report& report) {
  Findings findings;
  int listed = 0;
  bool first_works = false;
  bool first_suits = false;
  for (const CudaDevice& device : driver.devices) {
    const Suitability card = suitability(device, framework, driver, report);
    if (!card.note.empty()) note_unsuited(findings, card, framework, report);
    if (card.works) framework.usable.push_back(device.uuid);
    // Programs compute on the first device unless told otherwise.
    if (card.listed && listed++ == 0) {
      first_suits = card.works;
      first_works = card.works && why_closed(device, report.host).empty();
    }
  }
  framework.gpu_count = listed;
  framework.verdict = listed == 0 ? Verdict::cpu : first_works ? Verdict::gpu : Verdict::fails;
  if (framework.verdict == Verdict::fails) framework.doubtful_stage = Stage::computing;
  for (Finding& finding : findings) {
    if (!first_suits && (listed == 0 || finding.id != FindingId::gpu_ignored)) finding.severity = Severity::error;
  }
  return findings;
}

/// For a CUDA build that starts, and has the libraries without which it uses the CPU.
Findings judge_cuda(FrameworkReport& framework, const Report& report) {
  const Build& build = framework.build;
  const CudaDriver& driver = driver_of(framework, report.host);
  Findings findings = judge_devices(framework, driver, report);
  if (!driver.devices.empty() && driver.cuda_version && build.cuda &&
      driver.cuda_version->part(0) < build.cuda->part(0)) {
    findings = {old_driver_finding(build, driver, report)};
    const bool lists = build.quirks.lists_with_old_driver && framework.gpu_count > 0;
    framework.verdict = lists || build.quirks.raises_with_old_driver ? Verdict::fails : Verdict::cpu;
    if (!lists) framework.gpu_count = 0;
    if (lists) framework.doubtful_stage = Stage::computing;
  }
  const bool tries_gpu = !build.quirks.needs_device_node || report.host.system.device_nodes;
  if (driver.devices.empty() && tries_gpu && build.quirks.raises_without_gpu) framework.verdict = Verdict::fails;
  if (!driver.devices.empty() && !tries_gpu) {
    findings.push_back({FindingId::driver_not_loaded,
                        Severity::error,
                        formatted("{} finds no NVIDIA device file, and so does not try the GPU", build.title),
                        {"the driver works, but there is no /dev/nvidiactl, /dev/nvidia0 or /dev/dxg"},
                        {manual("make /dev/nvidiactl visible in this sandbox")}});
    framework.verdict = Verdict::cpu;
    framework.gpu_count = 0;
  }
  return findings;
}

}  // namespace

int least_multiprocessors(const Build& build, const CudaDriver& driver, const Report& report) {
  const int told = parse_integer<int>(trim(report.variables.text(build.quirks.multiprocessors_variable))).value_or(-1);
  if (told >= 0) return told;
  int largest = 0;  // Unless it is told a bound, it always keeps the largest card.
  for (const CudaDevice& device : driver.devices) largest = std::max(largest, device.multiprocessors.value_or(0));
  return std::min(build.quirks.least_multiprocessors, largest);
}

Findings judge_framework(FrameworkReport& framework, const std::vector<Fault>& faults, const Report& report) {
  const Build& build = framework.build;
  const Probe& probe = driver_of(framework, report.host).probe;
  const auto settle = [&](Verdict verdict, std::optional<int> count) {
    framework.verdict = verdict;
    framework.gpu_count = count;
    framework.usable.clear();
  };
  Need lost = Need::optional;
  framework.doubtful_stage = Stage::listing;
  for (const Fault& fault : faults) {
    lost = std::max(lost, fault.lost);
    if (fault.lost == Need::feature) framework.doubtful_stage = Stage::computing;
  }
  const Library* libcuda = framework.library("libcuda");
  if (report.scope == Scope::here && libcuda != nullptr && libcuda->state != LibraryState::found &&
      libcuda->need == Need::start && libcuda->doubt != Doubt::always)
    lost = Need::start;

  Findings findings;
  settle(Verdict::cpu, 0);
  const bool rocm = build.kind == BuildKind::rocm;
  if (build.vendor() && report.scope != Scope::build_only && report.backend != Backend::cpu)
    findings = (rocm ? judge_rocm : judge_cuda)(framework, report);
  if (lost == Need::start || build.kind == BuildKind::broken || build.kind == BuildKind::unreadable) {
    settle(Verdict::fails, 0);
  } else if (build.kind == BuildKind::unknown) {
    settle(Verdict::unknown, std::nullopt);
  } else if (build.kind == BuildKind::cpu || report.backend == Backend::cpu) {
    settle(Verdict::cpu, 0);
  } else if (report.scope == Scope::build_only) {
    if (framework.own_driver) lost = Need::gpu;  // A stub, which will hide any node's driver.
    settle(lost == Need::gpu ? Verdict::cpu : lost == Need::feature ? Verdict::fails : Verdict::gpu, std::nullopt);
  } else if ((probe.state == ProbeState::unasked && !rocm) || probe.state == ProbeState::hung ||
             probe.state == ProbeState::crashed) {
    settle(probe.state == ProbeState::unasked ? Verdict::unknown : Verdict::fails, std::nullopt);
  } else {
    if (build.cpu_setting && gpu_matters(report, build)) {
      const auto& [name, value] = *build.cpu_setting;
      findings.push_back({FindingId::gpus_hidden,
                          Severity::error,
                          formatted("{} is told to use the CPU", build.title),
                          {name + "=" + value},
                          {unset_variable("let it choose", name)}});
    }
    if (build.bad_setting && !build.is_package()) {
      const auto& [name, value, better, why] = *build.bad_setting;
      findings.push_back({FindingId::variable_invalid,
                          Severity::error,
                          formatted("{} raises on {}={}", build.title, name, value),
                          {why},
                          {set_variable("say what you mean", name, better)}});
      lost = Need::gpu;
    }
    if (lost == Need::gpu || build.cpu_setting) settle(Verdict::cpu, 0);
    if (lost == Need::feature && framework.verdict == Verdict::gpu) settle(Verdict::fails, framework.gpu_count);
    if (build.insists && !build.cpu_setting && framework.verdict == Verdict::cpu) framework.verdict = Verdict::fails;
    if (build.quirks.counts_by_nvml && !rocm)
      framework.gpu_count = count_by_nvml(report, framework.gpu_count.value_or(0));
  }
  return findings;
}

}  // namespace gpuprep
