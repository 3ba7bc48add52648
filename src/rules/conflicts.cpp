#include <map>
#include <set>

#include "rules/install_advice.h"
#include "rules/rules.h"

namespace gpuprep {
namespace {

/// The wheels of one library for different CUDA majors, where they write the same file into the same directory.
std::map<int, const Distribution*> colliding_wheels(const NvidiaLibrary& row, const Report& report) {
  const NvidiaData& nvidia = report.knowledge->nvidia;
  std::map<int, const Distribution*> wheels;
  for (const Distribution& package : report.python->packages) {
    const auto major = package.cuda_major();
    if (major && package.name == nvidia.wheel_for(row, *major)) wheels.emplace(*major, &package);
  }
  if (wheels.size() < 2) return {};
  const Distribution& first = *wheels.begin()->second;
  const Distribution& last = *wheels.rbegin()->second;
  const auto major_of = [](const Distribution& package) {
    return package.version.substr(0, package.version.find('.'));
  };
  const bool same_file = major_of(first) == major_of(last) && paths::parent(first.record) == paths::parent(last.record);
  return same_file ? wheels : std::map<int, const Distribution*>();
}

Findings wheel_findings(const Report& report) {
  std::map<int, std::string> users;
  for (const Observed& framework : report.frameworks) {
    if (framework.kind == BuildKind::cuda && framework.code.cuda)
      users.emplace(framework.code.cuda->part(0), framework.title);
  }
  if (!report.python || users.empty()) return {};
  std::set<std::optional<int>> majors{std::nullopt};
  for (const Distribution& package : report.python->packages) majors.insert(package.cuda_major());
  if (majors.size() < 3) return {};
  Finding mixed{FindingId::mixed_cuda_packages, Severity::warning,
                "wheels for different CUDA versions have written the same files"};
  Strings wanted;
  Strings contested;
  Strings seen;  // Several libraries may share a wheel.
  for (const auto& [stem, row] : report.knowledge->nvidia.libraries) {
    Strings names;
    size_t in_use = 0;
    if (row.stem != row.head || has(seen, row.wheel)) continue;
    seen.push_back(row.wheel);
    bool intact = true;
    for (const auto& [major, package] : colliding_wheels(row, report)) {
      names.push_back(package->name);
      if (!users.contains(major)) continue;
      ++in_use;
      intact = intact && package->intact;
      if (!package->intact) wanted.push_back(package->name);
    }
    if (names.empty() || (in_use == 1 && intact)) continue;
    mixed.subjects.emplace_back(row.stem);
    mixed.notes.push_back(
        formatted("{} share nvidia/{}; the one installed last has won", listing(names), row.directory));
    if (in_use > 1) contested.emplace_back(row.title);
  }
  if (mixed.subjects.empty()) return {};
  const Remedy apart = manual("give each framework an environment of its own, or install builds for one CUDA version");
  mixed.remedies = !contested.empty() || wanted.empty() ? Remedies{apart} : rewrite_wheels(wanted);
  if (contested.empty()) return {mixed};
  Finding conflict{FindingId::frameworks_conflict,
                   Severity::warning,
                   formatted("the frameworks want different builds of {}", listing(contested)),
                   {},
                   {apart}};
  for (const auto& [major, title] : users)
    conflict.notes.push_back(formatted("{} was built for CUDA {}", title, major));
  return {mixed, conflict};
}

}  // namespace

Findings conflict_findings(const Report& report) {
  Findings findings = wheel_findings(report);
  for (const Observed& framework : report.frameworks) {
    for (const Observed& other : report.frameworks) {
      const auto with = [](const Observed& one, const Observed& first) {
        return std::find_if(one.clashes.begin(), one.clashes.end(),
                            [&](const Clash& clash) { return clash.other == first.name; });
      };
      const auto clash = with(framework, other);
      if (clash == framework.clashes.end()) continue;
      const bool either_order = with(other, framework) != other.clashes.end();
      findings.push_back(
          {FindingId::frameworks_conflict,
           Severity::warning,
           formatted("{} loses its GPU in a process that has used {} first", framework.title, other.title),
           {clash->detail},
           {manual(either_order ? "use them in separate processes" : formatted("import {} first", framework.title))},
           framework.name});
    }
  }
  return findings;
}

}  // namespace gpuprep
