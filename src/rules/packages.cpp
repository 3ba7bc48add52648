// The verdict on a GPU package, which follows its parent's unless it has a fault of its own.
#include "rules/install_advice.h"
#include "rules/rules.h"

namespace gpuprep {
namespace {

std::string with_version(const std::string& title, const std::optional<std::string>& version) {
  return title + (version ? " " + *version : "");
}

/// Whether a fault shows that the package was built for another release of its parent, or another CUDA.
bool is_misfit(const Fault& fault, const Component& component, const NvidiaData& nvidia) {
  if (!component.parent) return false;
  const Library& library = *fault.library;
  if (fault.kind == FaultKind::incompatible) {
    // Versions, such as GLIBCXX_3.4.32, are the system's.
    return library.soname.stem() != "libstdc++" && !library.lacking.empty() &&
           !matches("G*_[0-9]*", library.lacking.front());
  }
  return fault.kind == FaultKind::absent &&
         (has(component.parent->data->extensions.libraries, library.soname.stem()) ||
          (nvidia.library(library.soname) != nullptr && component.differs_in_cuda()));
}

/// Whether it compares its CUDA with its parent's, and raises.
bool refuses_parents_cuda(const Component& component) {
  if (!component.parent || !component.parent->cuda || !component.code.cuda) return false;
  const size_t parts =
      std::min<size_t>(static_cast<size_t>(component.quirks.same_cuda_parts), component.code.cuda->size());
  for (size_t i = 0; i < parts; ++i) {
    if (component.code.cuda->part(i) != component.parent->cuda->part(i)) return true;
  }
  return false;
}

/// The requirement on its parent, if the installed release does not meet it.
std::string unmet_requirement(const Component& component) {
  const auto release = component.parent ? Version::parse(component.parent->version.value_or("")) : std::nullopt;
  for (const std::string& name : release ? component.parent->data->distributions : Strings()) {
    const auto pin = component.origin.pins.find(name);
    const auto range = pin != component.origin.pins.end() ? VersionRange::parse(pin->second) : std::nullopt;
    if (range && !range->contains(*release)) return name + (component.origin.conda ? " " : "") + pin->second;
  }
  return "";
}

Findings misfit_findings(const Component& component, const std::vector<Fault>& misfits, bool refuses,
                         const Report& report) {
  constexpr size_t most_notes = 3;
  const std::string requirement = unmet_requirement(component);
  if (misfits.empty() && !refuses && requirement.empty()) return {};
  const Parent& parent = *component.parent;
  const std::string& title = parent.data->title;
  const std::string subject = with_version(component.title, component.version);
  const std::string installed = with_version(title, parent.version);
  const bool fails = !misfits.empty() || refuses;
  Finding finding{FindingId::extension_mismatch, fails ? Severity::error : Severity::warning,
                  formatted("{} was built for another release than {}", subject, installed)};
  if (fails && (refuses || component.differs_in_cuda())) {
    finding.message =
        formatted("{} {} CUDA {}, and {} {}", subject,
                  component.settings.selects_file ? "is told to use" : "was built for", component.code.cuda->str(),
                  installed, parent.cuda ? "was built for CUDA " + parent.cuda->str() : "is a build without CUDA");
  }
  if (!requirement.empty()) finding.notes.push_back("it requires " + requirement);
  for (const Fault& fault : misfits) {
    const Library& library = *fault.library;
    add_once(finding.subjects, library.soname.str());
    if (finding.subjects.size() > most_notes) continue;
    finding.notes.push_back(
        fault.detail.empty() ? formatted("{} needs {}, and does not find it", library.needed_by, library.soname.str())
                             : fault.detail);
  }
  if (misfits.empty())
    finding.notes.emplace_back(refuses ? "it compares the two when it is imported, and raises"
                                       : "its files load all the same, but what they share may have changed");
  if (const auto& variable = component.settings.selects_file) {
    finding.notes.push_back(variable->first + "=" + variable->second);
    finding.remedies = {unset_variable("let it choose", variable->first)};
  } else {
    finding.remedies = install_other_build(report, component);
    add_alternatives(
        finding.remedies,
        {manual(finding.remedies.empty()
                    ? formatted("install the build of {} that was made for {}{}, or build it in this environment",
                                component.title, installed, parent.cuda ? " and CUDA " + parent.cuda->str() : "")
                    : "build it in this environment")});
  }
  return {finding};
}

/// The driver's library is there, and lacks a function.
Findings driver_symbol_findings(const Observed& package, const Report& report) {
  const Library* driver = package.library("libcuda");
  if (driver == nullptr || driver->state != LibraryState::incompatible || driver->doubt == Doubt::always) return {};
  const Component& component = package;
  const Version least = component.code.cuda
                            ? report.knowledge->nvidia.release(component.code.cuda->part(0)).least_capability
                            : Version{0};
  const auto could_run = [&](const RuntimeDevice& device) {
    return !device.capability || (*device.capability >= least &&
                                  code_for(*device.capability, component.code.architectures) != CardCode::none);
  };
  const std::vector<RuntimeDevice>& devices = report.host.cuda.devices;
  const bool upgrade_helps = devices.empty() || std::any_of(devices.begin(), devices.end(), could_run);
  return {
      {FindingId::driver_too_old,
       Severity::error,
       formatted("the driver is too old for {}", package.title),
       {formatted("{} needs {}, which {} lacks", driver->needed_by, listing(driver->lacking, 3), driver->file->path)},
       {manual(upgrade_helps ? "upgrade the driver"
                             : "install or make a build of it for this card and driver, since this one supports none "
                               "of the cards")}}};
}

/// For a package that cannot be judged at all.
Finding unjudged_finding(const Component& component) {
  if (component.kind == BuildKind::unknown) {
    return {FindingId::not_checked,
            Severity::warning,
            formatted("{} was not checked", component.title),
            {component.remark},
            {manual("if its files are damaged, install it afresh")}};
  }
  const std::string& parent = component.parent->data->title;
  return {FindingId::no_framework,
          Severity::error,
          formatted("{} needs {}, which is not installed", component.title, parent),
          {},
          {manual(formatted("install {} with its dependencies, or uninstall it", component.title))}};
}

class PackageJudge {
 public:
  PackageJudge(Observed& package, bool imports, const Report& report)
      : package_(package),
        component_(package),
        report_(report),
        parent_(report.parent_of(component_)),
        imports_(imports) {}

  Findings judge() {
    if (component_.kind == BuildKind::unknown || (component_.parent && parent_ == nullptr)) {
      settle(component_.kind == BuildKind::unknown ? Verdict::unknown : Verdict::fails);
      package_.doubtful_stage = Stage::importing;
      return {unjudged_finding(component_)};
    }
    if (!package_.replayed && parent_->verdict == Verdict::gpu && !imports_) {
      settle(Verdict::unknown);
      package_.doubtful_stage = Stage::importing;
      return {};
    }
    // It may have a side for the other vendor that its files do not show.
    if (component_.kind == BuildKind::cuda && component_.vendor() != report_.vendor && !component_.parent &&
        !component_.standalone) {
      settle(Verdict::unknown);
      package_.doubtful_stage = Stage::importing;
      return {};
    }
    sort_faults();
    judge_cards();
    if (component_.standalone) append(findings_, wrong_vendor_findings(component_, report_));
    add_import_findings();
    if (gpu_matters(report_, component_)) add_run_time_findings();
    append(findings_, symbol_clash_findings(package_));
    if (package_.verdict == Verdict::gpu) add_doubts();
    return std::move(findings_);
  }

 private:
  void settle(Verdict verdict, std::optional<int> count = std::nullopt) {
    package_.verdict = verdict;
    package_.gpu_count = verdict == Verdict::unknown ? std::nullopt : std::optional(count.value_or(0));
    package_.usable.clear();
  }

  void sort_faults() {
    for (Fault& fault : library_faults(package_, report_)) {
      if (fault.lost == Need::start ? imports_ : !gpu_matters(report_, component_)) continue;
      if (!fault.doubtful) counted_.push_back(fault);
      const Library* parents = parent_ != nullptr ? parent_->library(fault.library->soname.stem()) : nullptr;
      if (parents != nullptr && parents->soname == fault.library->soname && parents->state != LibraryState::found &&
          parents->need != Need::optional)
        continue;  // It is reported there.
      auto& group = fault.doubtful                                            ? doubtful_
                    : is_misfit(fault, component_, report_.knowledge->nvidia) ? misfits_
                                                                              : own_;
      group.push_back(std::move(fault));
    }
  }

  void judge_cards() {
    Findings found = judge_framework(package_, counted_, report_);
    const bool starts =
        std::none_of(counted_.begin(), counted_.end(), [](const Fault& f) { return f.lost == Need::start; });
    if (parent_ != nullptr && parent_->verdict != Verdict::gpu) {
      if (starts) settle(parent_->verdict, parent_->gpu_count);
      return;
    }
    if (!starts) return;
    // What another package has brought along may be meant for other machines.
    const bool may_be_unused = !component_.described && component_.origin.transitive;
    if (may_be_unused && has_error(found)) settle(Verdict::unknown);
    for (Finding& finding : found) {
      if (may_be_unused || finding.severity == Severity::warning) finding.severity = Severity::info;
    }
    append(findings_, found);
    if (component_.kind == BuildKind::cpu && gpu_matters(report_, component_) && !component_.origin.transitive) {
      findings_.push_back(
          {FindingId::cpu_only_build,
           Severity::warning,
           formatted("this build of {} cannot use a GPU", component_.title),
           {component_.remark},
           {manual(formatted("use a {} build of {}", traits_of(report_.vendor).toolkit, component_.title))}});
    }
  }

  void add_import_findings() {
    const bool refuses = !imports_ && refuses_parents_cuda(component_);
    Findings fatal = imports_ ? Findings() : numpy_findings(package_, report_);
    if (!imports_) append(fatal, driver_symbol_findings(package_, report_));
    const auto stops = [](const Fault& fault) { return fault.lost == Need::start; };
    if (refuses || has_error(fatal) || std::any_of(counted_.begin(), counted_.end(), stops)) {
      settle(Verdict::fails);
      package_.doubtful_stage = Stage::importing;
    }
    append(findings_, misfit_findings(component_, misfits_, refuses, report_));
    // What else a build for another release lacks is no cause of its own.
    if (misfits_.empty() && !refuses) append(findings_, library_findings(package_, own_, report_));
    append(findings_, fatal);
  }

  void add_run_time_findings() {
    Findings found = compiler_findings(package_, report_);
    append(found, rules_for(component_).mask_findings(component_, report_));
    if (const auto& setting = component_.settings.invalid) {
      found.push_back({FindingId::variable_invalid,
                       Severity::error,
                       formatted("{} cannot use {}={}", component_.title, setting->name, shell_quote(setting->value)),
                       {setting->why},
                       {unset_variable("let it choose", setting->name)}});
    }
    if (!component_.loads.lacking.empty()) {
      found.push_back(
          {FindingId::extension_mismatch,
           Severity::error,
           formatted("{} has no build for the CUDA {} of {}", with_version(component_.title, component_.version),
                     component_.parent->cuda->str(), component_.parent->data->title),
           {"there is no " + component_.loads.lacking},
           install_other_build(report_, component_)});
      add_alternatives(found.back().remedies, {manual("build it in this environment")});
    }
    if (has_error(found) && package_.verdict == Verdict::gpu) {
      settle(Verdict::fails, package_.gpu_count);
      package_.doubtful_stage = Stage::computing;
    }
    append(findings_, found);
  }

  void add_doubts() {
    Findings found = library_findings(package_, doubtful_, report_);
    for (Finding& finding : found) {
      finding.severity = Severity::info;
      finding.notes.push_back(formatted("{} may find it by means of its own, or never ask for it", component_.title));
    }
    if (!component_.described && component_.loads.traced.empty() && package_.binaries.empty() && found.empty() &&
        !imports_) {
      Finding& finding =
          found.emplace_back(Finding{FindingId::not_checked, Severity::info,
                                     formatted("no GPU module of {} loads, and it may need none", component_.title)});
      finding.remedies = {manual("ask the package itself: `gpuprep doctor --verify`")};
    }
    const auto is_mismatch = [](const Finding& finding) { return finding.id == FindingId::extension_mismatch; };
    const bool other_headers = !package_.moved_assertion.empty();
    if (other_headers && std::none_of(findings_.begin(), findings_.end(), is_mismatch)) {
      const std::string installed = with_version(parent_->title, parent_->version);
      findings_.push_back(
          {FindingId::extension_mismatch,
           Severity::warning,
           formatted("{} was built for another release than {}", with_version(component_.title, component_.version),
                     installed),
           {formatted("it has an assertion from {}, where the installed header has none", package_.moved_assertion),
            "every symbol is there, but what they share may have changed, and then it crashes"},
           {manual("build it again in this environment; `gpuprep doctor --verify` tries it as it is")}});
    }
    if (!found.empty() || (other_headers && !imports_)) {
      settle(Verdict::unknown);
      package_.doubtful_stage = Stage::importing;
    }
    append(findings_, found);
  }

  Observed& package_;
  const Component& component_;
  const Report& report_;
  const Observed* parent_;
  bool imports_;
  std::vector<Fault> counted_;  ///< All that bear on the verdict.
  std::vector<Fault> misfits_;
  std::vector<Fault> own_;
  std::vector<Fault> doubtful_;
  Findings findings_;
};

}  // namespace

Findings package_findings(Observed& package, bool imports, const Report& report) {
  return PackageJudge(package, imports, report).judge();
}

}  // namespace gpuprep
