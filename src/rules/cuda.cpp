// How a CUDA build and NVIDIA's cards match. Sources: "GPU compilation" in the nvcc manual, NVIDIA's notes on
// minor-version compatibility, and cuDNN's support matrix.
#include "rules/install_advice.h"
#include "rules/rules.h"
#include "vendors/nvidia/mask.h"
#include "vendors/nvidia/rules.h"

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
std::string why_cudnn_unfit(const Version& card, const Observed& framework, const Knowledge& knowledge,
                            std::optional<Version>& first_unfit) {
  const Library* cudnn = framework.library("libcudnn");
  if (cudnn == nullptr || !cudnn->file || !cudnn->file->version) return "";
  const Version& version = *cudnn->file->version;
  const Version cuda = cudnn->file->cuda.value_or(framework.code.cuda.value_or(Version{0}));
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

Suitability code_suitability(const RuntimeDevice& device, const Observed& framework, const GpuRuntime& driver,
                             const Knowledge& knowledge) {
  const Component& component = framework;
  const Version& card = *device.capability;
  const std::string subject = formatted("the {} has compute capability {}", device.name, card.str());
  const auto refusal = [&](const std::string& why) {
    return Suitability{true, false, FindingId::gpu_arch_unsupported, subject + "; " + why};
  };
  if (card < component.quirks.cards.least_capability) {
    return {false, false, FindingId::gpu_arch_unsupported,
            formatted("{}; {} ignores cards below {}", subject, component.title,
                      component.quirks.cards.least_capability->str())};
  }
  if (component.quirks.cards.most_capability && card > component.quirks.cards.most_capability)
    return refusal("this release compiles for nothing above " + component.quirks.cards.most_capability->str());
  Strings names;
  for (const Architecture& one : component.code.architectures) names.push_back(one.str());
  const CardCode code = code_for(card, component.code.architectures);
  if (code == CardCode::none) {
    return refusal(component.quirks.compiles_for_card
                       ? formatted("this build needs {} or more", component.code.architectures[0].capability.str())
                       : "the build has code for " + listing(names, 16));
  }
  std::optional<Version> unfit_cudnn;
  if (const std::string why = why_cudnn_unfit(card, framework, knowledge, unfit_cudnn); !why.empty()) {
    Suitability result = refusal(why);
    result.unfit_cudnn = unfit_cudnn;
    return result;
  }
  if (code == CardCode::cubin || component.quirks.compiles_for_card) return {};
  const auto compiler = std::max(component.code.ptx_cuda,
                                 component.code.cuda ? std::optional(component.code.cuda->release()) : std::nullopt);
  if (driver.version && driver.version < compiler) {
    return refusal(formatted("the build has only PTX for it, from CUDA {}, which this driver is too old to compile",
                             compiler->str()));
  }
  std::string note =
      formatted("{}; the build has code for {}, so the driver must compile its PTX, which can take many minutes",
                subject, listing(names, 16));
  for (const ReportedFault& fault : rows_for(component, component.data->rows().reported)) {
    if (fault.capability.contains(card)) note += formatted("; users report that {} ({})", fault.text, fault.source);
  }
  return {true, true, FindingId::gpu_arch_unsupported, note};
}

Suitability suitability(const RuntimeDevice& device, const Observed& framework, const GpuRuntime& driver,
                        const Report& report) {
  const int least = least_multiprocessors(framework, driver, report);
  if (device.multiprocessors && device.multiprocessors < least) {
    return {
        false, false, FindingId::gpu_ignored,
        formatted("the {} has {} multiprocessors, and the least is {}", device.name, *device.multiprocessors, least)};
  }
  return device.capability ? code_suitability(device, framework, driver, *report.knowledge) : Suitability();
}

void note_unsuited(Findings& findings, const Suitability& card, const Observed& framework, const Report& report) {
  const Component& component = framework;
  auto finding = std::find_if(findings.begin(), findings.end(), [&](const Finding& f) { return f.id == card.id; });
  if (finding == findings.end()) {
    finding =
        findings.insert(finding, {card.id,
                                  Severity::warning,
                                  formatted("{} passes over a small GPU", component.title),
                                  {},
                                  {set_variable("to use it", component.quirks.cards.multiprocessors_variable, "1")}});
  }
  add_once(finding->notes, card.note);
  if (card.id == FindingId::gpu_ignored || (card.works && finding->notes.size() > 1)) return;
  finding->message = formatted("this build of {} has no {}code for a GPU", component.title, card.works ? "ready " : "");
  if (card.unfit_cudnn) {
    finding->message = "this cuDNN no longer supports a GPU";
    finding->remedies = install_older_cudnn(report, component, *card.unfit_cudnn);
  } else if (card.works) {
    finding->remedies = {set_variable("keep what it compiles", "CUDA_CACHE_MAXSIZE", "4294967296")};
    add_alternatives(finding->remedies, {manual("use a build made for this card")});
  } else {
    finding->remedies = install_other_build(report, component);
    add_alternatives(finding->remedies,
                     {manual("build it for this card, or choose another with `gpuprep run --devices`")});
  }
}

/// Why no card could run the build even under a driver for `cuda`. It is empty if one could.
Strings obstacles_after_upgrade(const Observed& framework, GpuRuntime driver, const Version& cuda,
                                const Knowledge& knowledge) {
  driver.version = cuda;
  const Version least = knowledge.nvidia.release(cuda.part(0)).least_capability;
  Strings obstacles;
  for (const RuntimeDevice& device : driver.devices) {
    if (!device.capability) return {};
    if (*device.capability < least) {
      add_once(obstacles, formatted("the {} has compute capability {}, and CUDA {} needs {} or more", device.name,
                                    device.capability->str(), cuda.part(0), least.str()));
      continue;
    }
    const Suitability card = code_suitability(device, framework, driver, knowledge);
    if (card.works || card.unfit_cudnn) return {};
    add_once(obstacles, card.note);
  }
  return obstacles;
}

Finding old_driver_finding(const Observed& framework, const GpuRuntime& driver, const Report& report) {
  const Component& component = framework;
  const Knowledge& knowledge = *report.knowledge;
  const int major = component.code.cuda->part(0);
  Finding finding{FindingId::driver_too_old, Severity::error,
                  formatted("the driver cannot run CUDA {} programs", major)};
  finding.notes = {formatted("driver {}supports CUDA {}; {} was built for CUDA {}",
                             report.host.driver_version ? *report.host.driver_version + " " : "", driver.version->str(),
                             component.title, component.code.cuda->str())};
  // Compiled code runs on any driver of its major version, while PTX needs the minor version too.
  const Version for_ptx = std::max(component.code.ptx_cuda.value_or(Version{0}), component.code.cuda->release());
  const Strings obstacles = obstacles_after_upgrade(framework, driver, for_ptx, knowledge);
  if (!obstacles.empty()) {
    finding.notes.push_back("a newer driver would not help: " + join(obstacles, "; "));
    finding.remedies = install_other_build(report, component);
    add_alternatives(finding.remedies,
                     {manual(formatted("build it for this card, with CUDA {} or earlier", driver.version->str()))});
    return finding;
  }
  std::string least = knowledge.nvidia.release(major).least_driver;
  if (!obstacles_after_upgrade(framework, driver, Version{major, 0}, knowledge).empty()) {
    least = "one for CUDA " + for_ptx.str();
  } else if (least.empty()) {
    least = formatted("one for CUDA {}", major);
  }
  finding.remedies = {manual(formatted("upgrade the driver to {} or later", least))};
  add_alternatives(finding.remedies, install_other_build(report, component));
  return finding;
}

/// A framework that counts with NVML reads the mask itself, unless that names MIG instances.
int count_by_nvml(const Component& component, const Report& report, int otherwise) {
  const Machine& host = report.host;
  const auto mask = report.variables.get(mask_variable);
  if (!component.quirks.counts_by_nvml || host.nvml.state != ProbeState::ready || (mask && mask->starts_with("MIG-")))
    return otherwise;
  return static_cast<int>(mask ? count_without_driver(*mask, host.gpus) : host.gpus.size());
}

Findings judge_devices(Observed& framework, const GpuRuntime& driver, const Report& report) {
  Findings findings;
  int listed = 0;
  bool first_works = false;
  bool first_suits = false;
  for (const RuntimeDevice& device : driver.devices) {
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
Findings judge_cuda(Observed& framework, const Report& report) {
  const Component& component = framework;
  const GpuRuntime& driver = driver_of(framework, report.host);
  Findings findings = judge_devices(framework, driver, report);
  if (!driver.devices.empty() && driver.version && component.code.cuda &&
      driver.version->part(0) < component.code.cuda->part(0)) {
    findings = {old_driver_finding(framework, driver, report)};
    const bool lists = component.quirks.lists_with_old_driver && framework.gpu_count > 0;
    framework.verdict = lists || component.quirks.raises_with_old_driver ? Verdict::fails : Verdict::cpu;
    if (!lists) framework.gpu_count = 0;
    if (lists) framework.doubtful_stage = Stage::computing;
  }
  const bool tries_gpu = !component.quirks.needs_device_node || report.host.system.device_nodes;
  if (driver.devices.empty() && tries_gpu && component.quirks.raises_without_gpu) framework.verdict = Verdict::fails;
  if (!driver.devices.empty() && !tries_gpu) {
    findings.push_back({FindingId::driver_not_loaded,
                        Severity::error,
                        formatted("{} finds no NVIDIA device file, and so does not try the GPU", component.title),
                        {"the driver works, but there is no /dev/nvidiactl, /dev/nvidia0 or /dev/dxg"},
                        {manual("make /dev/nvidiactl visible in this sandbox")}});
    framework.verdict = Verdict::cpu;
    framework.gpu_count = 0;
  }
  return findings;
}

Finding mismatch_finding(const Component& component) {
  const MismatchedPart& part = *component.origin.mismatched_part;
  return {FindingId::extension_mismatch,
          Severity::warning,
          formatted("{} was built for another release than {}", part.package, part.other),
          {component.title + " gets the GPU all the same, but not that package's kernels"},
          install_with_cuda(component)};
}

Findings cuda_framework_findings(Observed& framework, const Report& report) {
  Findings findings;
  if (framework.origin.mismatched_part) findings.push_back(mismatch_finding(framework));
  const Findings toolchain = toolchain_findings(framework, report);
  if (has_error(toolchain)) framework.doubtful_stage = Stage::computing;
  if (has_error(toolchain) && framework.verdict == Verdict::gpu) {
    framework.verdict = Verdict::fails;
    framework.usable.clear();
  }
  append(findings, toolchain);
  if (framework.own_driver) append(findings, driver_findings(*framework.own_driver, report));
  return findings;
}

}  // namespace

const ToolkitRules cuda_rules{judge_cuda, cuda_framework_findings, install_libraries, mask_findings, count_by_nvml};

}  // namespace gpuprep
