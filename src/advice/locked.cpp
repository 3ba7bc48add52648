#include "advice/locked.h"

#include "advice/installed.h"
#include "rules/diagnose.h"
#include "rules/install_advice.h"

namespace gpuprep {
namespace {

const LockedPackage* locked_named(const std::vector<LockedPackage>& packages, const std::string& name) {
  const auto found = std::find_if(packages.begin(), packages.end(), [&](const auto& one) { return one.name == name; });
  return found == packages.end() ? nullptr : &*found;
}

Finding unjudged_pin(const std::string& title, std::string why) {
  return {FindingId::not_checked,
          Severity::warning,
          title + " was not checked",
          {std::move(why)},
          {manual("install it, and ask `gpuprep doctor`")}};
}

class LockJudge {
 public:
  LockJudge(Report& report, const std::vector<LockedPackage>& packages, const WheelPlatform& platform)
      : report_(report), knowledge_(*report.knowledge), packages_(packages), platform_(platform) {}

  void judge() {
    Python python = *report_.python;
    for (const LockedPackage& one : packages_) {
      const Release* release = rows_[&one] = locked_release(one, packages_, platform_, knowledge_);
      if (one.version) python.packages.push_back({one.name, release != nullptr ? release->version : *one.version, ""});
      if (release != nullptr && &data_of(one.name, knowledge_) != &knowledge_.undescribed) add_needs(one, *release);
    }
    for (const auto& [name, version] : implied_) {
      if (python.package(name) == nullptr) python.packages.push_back({name, version, ""});
    }
    report_.python = std::make_shared<const Python>(std::move(python));
    for (const PackageData& data : knowledge_.frameworks) add_framework(data);
    diagnose(report_);
    for (Observed& framework : report_.frameworks) judge_libraries(framework);
    for (const LockedPackage& one : packages_) add_package(one);
    if (!report_.packages.empty())
      std::erase_if(report_.findings, [](const Finding& one) { return one.id == FindingId::no_framework; });
    sort_by_severity(report_.findings);
  }

 private:
  /// What a release pins exactly is as good as locked.
  void add_needs(const LockedPackage& package, const Release& release) {
    const auto asked = [&](const std::string& extra) { return has(package.extras, extra); };
    const bool brings_cuda = release.adds.empty() && std::all_of(release.extras.begin(), release.extras.end(), asked);
    for (const Requirement& need : needs_on(release, platform_)) {
      if (!brings_cuda && need.name.starts_with("nvidia-")) continue;
      binding_.emplace_back(package.name, need);
      if (const auto pin = need.pinned()) implied_.emplace(need.name, *pin);
      // cuda-toolkit leaves open only what follows a whole version.
      if (need.specifiers.size() == 1 && matches("==*.*.*.\\*", need.specifiers[0]))
        implied_.emplace(need.name, Version::parse(need.specifiers[0].substr(2)).value_or(Version{0}).str());
    }
  }

  /// Why no installer would take the file: its releases ask for different versions of a wheel that it leaves to them.
  std::optional<std::string> colliding_pins() const {
    for (const auto& [user, need] : binding_) {
      const auto pin = implied_.find(need.name);
      if (pin != implied_.end() && locked_named(packages_, need.name) == nullptr && !need.allows(pin->second))
        return formatted("{} requires {}, and another release pins it to {}, so they cannot be installed together",
                         user, need.str(), pin->second);
    }
    return std::nullopt;
  }

  std::string why_unknown(const LockedPackage& package) const {
    const ReleaseTable& table = knowledge_.releases.of(package.name);
    if (!package.version) return "it is not pinned to a release on an index";
    if (table.releases.empty()) return "gpuprep has no table of its releases";
    return formatted("the table of {} has no wheel of {} for {} and Python {}{}", table.generated, *package.version,
                     platform_.cpu, platform_.python()->release().str(),
                     package.indexes.empty() ? "" : " from these indexes");
  }

  /// With those that its parts require.
  std::vector<Requirement> all_needs(const Component& component, const Release& release) const {
    std::vector<Requirement> needs = needs_on(release, platform_);
    for (const LockedPackage& part : packages_) {
      const Release* row = matches_any(component.data->parts, part.name) ? rows_.at(&part) : nullptr;
      if (row != nullptr) append(needs, needs_on(*row, platform_));
    }
    return needs;
  }

  void add_framework(const PackageData& data) {
    std::vector<const LockedPackage*> held;
    for (const LockedPackage& one : packages_) {
      if (has(data.distributions, one.name)) held.push_back(&one);
    }
    if (held.empty()) return;
    const LockedPackage& package = *held.front();
    const Release* release = held.size() == 1 ? rows_.at(&package) : nullptr;
    Observed& framework = report_.frameworks.emplace_back();
    Component& component = framework =
        Observed(component_of(package.name, release != nullptr ? *release : Release(), knowledge_));
    component.version = release != nullptr ? release->version : package.version;
    for (const LockedPackage& other : packages_) {
      const Release* row = knowledge_.framework_in(other.name) != nullptr ? rows_.at(&other) : nullptr;
      for (const Requirement& need : row != nullptr ? needs_on(*row, platform_) : std::vector<Requirement>())
        component.origin.transitive = component.origin.transitive || need.name == package.name;
    }
    if (release == nullptr) {
      const bool for_cpu =
          held.size() == 1 && (package.name.ends_with("-cpu") || package.version.value_or("").ends_with("+cpu"));
      return component.set_kind(for_cpu ? BuildKind::cpu : BuildKind::unknown,
                                for_cpu           ? "its name says so"
                                : held.size() > 1 ? "two of its distributions write the same files"
                                                  : why_unknown(package));
    }
    if (component.kind == BuildKind::cpu)
      return component.set_kind(BuildKind::cpu, "the lock file has no CUDA build of it for " + platform_.cpu);
    needs_[component.name] = all_needs(component, *release);
    add_cudnn(framework);
  }

  void add_cudnn(Observed& framework) {
    Component& component = framework;
    const NvidiaData& nvidia = knowledge_.nvidia;
    const Distribution* wheel =
        report_.python->package(nvidia.wheel_for(nvidia.at("libcudnn"), component.code.cuda->part(0)));
    const auto version = wheel != nullptr ? Version::parse(wheel->version) : std::nullopt;
    if (!version) return;
    Library& library = framework.libraries.emplace_back();
    library.soname = Soname("libcudnn", std::to_string(version->part(0)));
    library.need = Need::feature;
    library.state = LibraryState::found;
    library.file = {wheel->name, library.soname, Version{version->part(0), version->part(1), version->part(2)},
                    Version{component.code.cuda->part(0)}};
    for (const Requirement& need : needs_[component.name]) {
      const auto range = need.name == wheel->name ? VersionRange::parse(join(need.specifiers, ",")) : std::nullopt;
      const auto least = range ? range->least() : std::nullopt;
      if (!least) continue;
      if (least->part(0) != version->part(0)) {
        library = {Soname("libcudnn", std::to_string(least->part(0))), Need::gpu};
        library.other_majors = {wheel->name + " " + wheel->version};
      }
      for (const VersionLimit& limit : rows_for(component, component.data->rows().limits)) {
        if (limit.from_pin)
          component.loads.version_rules.push_back({limit.rule.stem, least->release(), limit.rule.lost});
      }
    }
  }

  /// That a build gets as far as the GPU needs every library that it opens to be locked too.
  void judge_libraries(Observed& framework) {
    const Component& component = framework;
    if (framework.verdict != Verdict::gpu && (framework.verdict != Verdict::fails || framework.gpu_count <= 0)) return;
    const NvidiaData& nvidia = knowledge_.nvidia;
    const std::vector<Requirement>& needs = needs_[component.name];
    Strings open;
    for (const char* stem : {"libcudart", "libcublas", "libcufft", "libcudnn"}) {
      const std::string wheel = nvidia.wheel_for(nvidia.at(stem), component.code.cuda->part(0));
      // The table lacks some builds' pins, and another release's do not stand for them.
      const auto names_it = [&](const Requirement& need) { return need.name == wheel; };
      const bool is_its_own = std::any_of(needs.begin(), needs.end(), names_it);
      if (report_.python->package(wheel) == nullptr || (!is_its_own && locked_named(packages_, wheel) == nullptr))
        open.push_back(wheel);
    }
    for (const Requirement& need : needs) {
      const Distribution* locked = report_.python->package(need.name);
      const bool is_part = matches_any(component.data->parts, need.name);
      const bool differs = locked != nullptr && !need.allows(locked->version);
      if ((is_part && (locked == nullptr || differs)) ||
          (need.name.starts_with("nvidia-cusolver") && locked == nullptr))
        add_once(open, need.name);
    }
    const auto is_mixture = [](const Finding& one) { return one.id == FindingId::mixed_cuda_packages; };
    Finding finding = unjudged_pin(
        component.title, open.empty() ? "it depends on which of those wheels is installed last"
                                      : formatted("the lock file does not pin {} to suit it", listing(open, 4)));
    if (const auto collision = colliding_pins()) {
      finding.notes = {*collision};
      finding.remedies = {manual("choose releases whose pins agree, or give each its own environment")};
    } else if (open.empty() && std::none_of(report_.findings.begin(), report_.findings.end(), is_mixture)) {
      if (!component.quirks.misses_own_wheels) return;
      finding = {FindingId::library_not_on_path,
                 Severity::error,
                 formatted("this release of {} does not look in all of NVIDIA's wheels", component.title),
                 {},
                 {{Remedy::Command{{"gpuprep", "fix", "--yes"}}, "once it is installed, repair that"}}};
      finding.repairable = true;
    }
    framework.verdict = !finding.repairable ? Verdict::unknown : Verdict::cpu;
    framework.gpu_count = finding.repairable ? std::optional(0) : std::nullopt;
    finding.framework = component.name;
    report_.findings.push_back(std::move(finding));
  }

  void add_package(const LockedPackage& package) {
    const PackageData& data = knowledge_.package(package.name);
    const Release* release = rows_.at(&package);
    if (&data == &knowledge_.undescribed ||
        (release == nullptr && !data.package.standalone && data.package.parent.empty()))
      return;
    Observed& entry = report_.packages.emplace_back();
    Component& component = entry =
        Observed(component_of(package.name, release != nullptr ? *release : Release(), knowledge_));
    component.version = release != nullptr ? release->version : package.version;
    component.role = Role::package;
    component.contents = std::make_shared<const Contents>();
    const Observed* parent =
        data.package.parent.empty() ? nullptr : report_.named(knowledge_.framework(data.package.parent)->name);
    if (parent != nullptr)
      component.parent = {parent->data, parent->origin.distribution, parent->version, parent->code.cuda};
    std::optional<Finding> finding;
    if (release == nullptr || parent == nullptr || parent->kind == BuildKind::unknown) {
      component.kind = BuildKind::unknown;
      finding = unjudged_pin(component.title,
                             release == nullptr ? why_unknown(package) : "nor was the framework that it loads into");
    } else {
      finding = package_fault(component, *release, *parent);
      entry.verdict = finding ? Verdict::fails : parent->verdict;
      entry.gpu_count = finding ? 0 : parent->gpu_count;
    }
    if (finding) report_.findings.emplace_back(*finding).package = component.name;
  }

  std::optional<Finding> package_fault(const Component& component, const Release& release,
                                       const Observed& parent) const {
    const auto built_for_another = [&](std::string_view what, Strings notes) {
      return Finding{FindingId::extension_mismatch, Severity::error,
                     formatted("{} {} was built for another {} than {} {}", component.title, release.version, what,
                               parent.title, parent.version.value_or("")),
                     std::move(notes), install_other_build(report_, component)};
    };
    for (const Requirement& need : needs_on(release, platform_)) {
      if (need.name == parent.origin.distribution && !need.allows(parent.version.value_or("")))
        return built_for_another("release", {"it requires " + need.str()});
    }
    if (!release.cuda.empty() && !suits_parents_cuda(component, release.cuda, parent.code.cuda))
      return built_for_another("CUDA", {});
    const std::vector<Version> cards = gpu_target_of(report_.host).cards;
    if (parent.verdict != Verdict::gpu || cards.empty() ||
        code_for(cards.front(), component.code.architectures) != CardCode::none)
      return std::nullopt;
    return Finding{FindingId::gpu_arch_unsupported,
                   Severity::error,
                   formatted("this build of {} has no code for a GPU", component.title),
                   {},
                   install_other_build(report_, component)};
  }

  Report& report_;
  const Knowledge& knowledge_;
  const std::vector<LockedPackage>& packages_;
  const WheelPlatform& platform_;
  std::map<const LockedPackage*, const Release*> rows_;
  std::map<std::string, std::string> implied_;
  std::vector<std::pair<std::string, Requirement>> binding_;  ///< With the package that requires each.
  std::map<std::string, std::vector<Requirement>> needs_;
};

}  // namespace

const Release* locked_release(const LockedPackage& package, const std::vector<LockedPackage>& all,
                              const WheelPlatform& platform, const Knowledge& knowledge) {
  if (!package.version) return nullptr;
  const Requirement same{package.name, {}, {"==" + *package.version}};
  const bool is_labelled = contains(*package.version, "+");
  const Release* found = nullptr;
  Strings other_builds;  // Where they are, without the directory for each CUDA.
  for (const Release& release : knowledge.releases.of(package.name).releases) {
    if (!same.allows(release.version) || !has_wheel(release, platform)) continue;
    // An installer prefers a local version to the plain one, wherever it finds one.
    const auto is_its = [&](const std::string& index) { return trim(index, "/") == trim(release.index, "/"); };
    if (!release.index.empty() && (is_labelled || std::any_of(package.indexes.begin(), package.indexes.end(), is_its)))
      return &release;
    if (!release.index.empty()) add_once(other_builds, paths::parent(release.index));
    const std::vector<Requirement> needs = needs_on(release, platform);
    const auto is_met = [&](const Requirement& need) {
      return need.extras.empty() || locked_named(all, need.name) != nullptr;
    };
    const auto is_asked = [&](const std::string& extra) { return has(package.extras, extra); };
    if (release.index.empty() &&
        (found == nullptr || std::any_of(release.extras.begin(), release.extras.end(), is_asked) ||
         std::all_of(needs.begin(), needs.end(), is_met)))
      found = &release;
  }
  // A mirror keeps the maker's last directory.
  const auto may_have_another = [&](const std::string& index) {
    return std::any_of(other_builds.begin(), other_builds.end(),
                       [&](const std::string& place) { return contains(index, "/" + paths::name(place)); });
  };
  return std::any_of(package.indexes.begin(), package.indexes.end(), may_have_another) ? nullptr : found;
}

void judge_locked(Report& report, const std::vector<LockedPackage>& packages, const WheelPlatform& platform) {
  LockJudge(report, packages, platform).judge();
}

}  // namespace gpuprep
