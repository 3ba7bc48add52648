#include "targets/locked_releases.h"

#include "knowledge/words.h"

namespace gpuprep {
namespace {

const LockedPackage* locked_named(const std::vector<LockedPackage>& packages, const std::string& name) {
  const auto found = std::find_if(packages.begin(), packages.end(), [&](const auto& one) { return one.name == name; });
  return found == packages.end() ? nullptr : &*found;
}

class LockedReleases {
 public:
  LockedReleases(Facts& facts, const std::vector<LockedPackage>& packages, const WheelPlatform& platform)
      : facts_(facts), knowledge_(*facts.knowledge), packages_(packages), platform_(platform) {}

  void describe(Python python) {
    for (const LockedPackage& one : packages_) {
      const Release* release = rows_[&one] = locked_release(one, packages_, platform_, knowledge_);
      if (one.version) python.packages.push_back({one.name, release != nullptr ? release->version : *one.version, ""});
      if (release != nullptr && &data_of(one.name, knowledge_) != &knowledge_.undescribed) add_needs(one, *release);
    }
    for (const auto& [name, version] : implied_) {
      if (python.package(name) == nullptr) python.packages.push_back({name, version, ""});
    }
    facts_.python = std::make_shared<const Python>(std::move(python));
    for (const PackageData& data : knowledge_.frameworks) add_framework(data);
    for (const LockedPackage& one : packages_) add_package(one);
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
  Phrase colliding_pins() const {
    for (const auto& [user, need] : binding_) {
      const auto pin = implied_.find(need.name);
      if (pin != implied_.end() && locked_named(packages_, need.name) == nullptr && !need.allows(pin->second))
        return say::lock::collision(user, need.str(), pin->second);
    }
    return {};
  }

  Phrase why_unknown(const LockedPackage& package) const {
    const ReleaseTable& table = knowledge_.releases.of(package.name);
    if (!package.version) return say::lock::not_pinned();
    if (table.releases.empty()) return say::lock::no_table();
    const auto& wording = package.indexes.empty() ? say::lock::no_wheel : say::lock::no_wheel_there;
    return wording(table.generated, *package.version, platform_.cpu, platform_.python()->release());
  }

  Observed locked_component(const LockedPackage& package, const Release* release) const {
    Observed component(component_of(package.name, release != nullptr ? *release : Release(), knowledge_));
    component.version = release != nullptr ? release->version : package.version;
    component.pinning.emplace();
    return component;
  }

  /// Returns the requirements of a framework, and those of its locked parts.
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
    Observed& component = facts_.frameworks.emplace_back(locked_component(package, release));
    for (const LockedPackage& other : packages_) {
      const Release* row = knowledge_.framework_in(other.name) != nullptr ? rows_.at(&other) : nullptr;
      for (const Requirement& need : row != nullptr ? needs_on(*row, platform_) : std::vector<Requirement>())
        component.origin.transitive = component.origin.transitive || need.name == package.name;
    }
    if (release == nullptr) {
      const bool for_cpu =
          held.size() == 1 && (package.name.ends_with("-cpu") || package.version.value_or("").ends_with("+cpu"));
      return component.set_kind(for_cpu ? BuildKind::cpu : BuildKind::unknown, for_cpu ? say::lock::name_says_so()
                                                                               : held.size() > 1
                                                                                   ? say::lock::two_distributions()
                                                                                   : why_unknown(package));
    }
    if (component.kind == BuildKind::cpu)
      return component.set_kind(BuildKind::cpu, say::lock::no_cuda_build(platform_.cpu));
    const std::vector<Requirement> needs = all_needs(component, *release);
    add_cudnn(component, needs);
    component.pinning = Pinning{unpinned_wheels(component, needs), colliding_pins()};
  }

  void add_cudnn(Observed& component, const std::vector<Requirement>& needs) const {
    const NvidiaData& nvidia = knowledge_.nvidia;
    const Distribution* wheel =
        facts_.python->package(nvidia.wheel_for(nvidia.at("libcudnn"), component.code.cuda->part(0)));
    const auto version = wheel != nullptr ? Version::parse(wheel->version) : std::nullopt;
    if (!version) return;
    Library& library = component.libraries.emplace_back();
    library.soname = Soname("libcudnn", std::to_string(version->part(0)));
    library.need = Need::feature;
    library.state = LibraryState::found;
    library.file = {wheel->name, library.soname, Version{version->part(0), version->part(1), version->part(2)},
                    Version{component.code.cuda->part(0)}};
    for (const Requirement& need : needs) {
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

  /// A build gets as far as the GPU only if every library that it opens is locked too.
  Strings unpinned_wheels(const Component& component, const std::vector<Requirement>& needs) const {
    const NvidiaData& nvidia = knowledge_.nvidia;
    Strings open;
    for (const char* stem : {"libcudart", "libcublas", "libcufft", "libcudnn"}) {
      const std::string wheel = nvidia.wheel_for(nvidia.at(stem), component.code.cuda->part(0));
      // The table lacks some builds' pins, and another release's do not stand for them.
      const auto names_it = [&](const Requirement& need) { return need.name == wheel; };
      const bool is_its_own = std::any_of(needs.begin(), needs.end(), names_it);
      if (facts_.python->package(wheel) == nullptr || (!is_its_own && locked_named(packages_, wheel) == nullptr))
        open.push_back(wheel);
    }
    for (const Requirement& need : needs) {
      const Distribution* locked = facts_.python->package(need.name);
      const bool is_part = matches_any(component.data->parts, need.name);
      const bool differs = locked != nullptr && !need.allows(locked->version);
      if ((is_part && (locked == nullptr || differs)) ||
          (need.name.starts_with("nvidia-cusolver") && locked == nullptr))
        add_once(open, need.name);
    }
    return open;
  }

  void add_package(const LockedPackage& package) {
    const PackageData& data = knowledge_.package(package.name);
    const Release* release = rows_.at(&package);
    if (&data == &knowledge_.undescribed ||
        (release == nullptr && !data.package.standalone && data.package.parent.empty()))
      return;
    const Observed* parent =
        data.package.parent.empty() ? nullptr : facts_.named(knowledge_.framework(data.package.parent)->name);
    Observed& component = facts_.packages.emplace_back(locked_component(package, release));
    component.role = Role::package;
    component.contents = std::make_shared<const Contents>();
    if (parent != nullptr) component.parent = parent->as_parent();
    if (release == nullptr) return component.set_kind(BuildKind::unknown, why_unknown(package));
    if (parent == nullptr || parent->kind == BuildKind::unknown)
      return component.set_kind(BuildKind::unknown, say::lock::parent_unchecked());
    component.described = true;
    for (const Requirement& need : needs_on(*release, platform_))
      component.origin.pins[need.name] = join(need.specifiers, ",");
    component.pinning->suits_parent =
        release->cuda.empty() || suits_parents_cuda(component, release->cuda, parent->code.cuda);
    if (release->cuda.empty() && data.package.has_kernels)
      return component.set_kind(BuildKind::cpu, say::lock::no_cuda_build(platform_.cpu));
    // One that has a library for each of several versions of CUDA, or for none, uses its parent's.
    component.kind = BuildKind::cuda;
    if (release->cuda.size() != 1) component.code.cuda = parent->code.cuda;
    component.code.has_no_kernels = release->cuda.empty();
  }

  Facts& facts_;
  const Knowledge& knowledge_;
  const std::vector<LockedPackage>& packages_;
  const WheelPlatform& platform_;
  std::map<const LockedPackage*, const Release*> rows_;
  std::map<std::string, std::string> implied_;
  std::vector<std::pair<std::string, Requirement>> binding_;  ///< With the package that requires each.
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
  // A mirror of such an index is recognised by the last directory of its address, such as `whl`.
  const auto may_have_another = [&](const std::string& index) {
    return std::any_of(other_builds.begin(), other_builds.end(),
                       [&](const std::string& place) { return contains(index, "/" + paths::name(place)); });
  };
  return std::any_of(package.indexes.begin(), package.indexes.end(), may_have_another) ? nullptr : found;
}

void add_locked_releases(Facts& facts, Python python, const std::vector<LockedPackage>& packages,
                         const WheelPlatform& platform) {
  LockedReleases(facts, packages, platform).describe(std::move(python));
}

}  // namespace gpuprep
