#include "advice/advise.h"
#include "advice/locked.h"
#include "engine/elsewhere.h"
#include "packages/hooks/hooks.h"

namespace gpuprep {
namespace {

constexpr int oldest_python_minor = 9;
constexpr int newest_python_minor = 15;

/// That of a `.python-version` beside it, or else the newest for which the table has the most of its wheels.
WheelPlatform platform_for(const LockFile& lock, const std::string& path, WheelPlatform platform,
                           const Knowledge& knowledge, const Filesystem& files) {
  const auto named = Version::parse(trim(files.read(paths::parent(path) + "/.python-version", 4096).value_or("")));
  const Requirement range = Requirement::parse("python" + lock.python).value_or(Requirement());
  std::pair<long, std::string> best{-1, formatted("3{}", newest_python_minor)};
  for (int minor = newest_python_minor; minor >= oldest_python_minor; --minor) {
    platform.abi = formatted("3{}", minor);
    if (named ? named->part(1) != minor : !range.allows(platform.python()->str())) continue;
    const auto packages = lock.packages(platform).value_or(std::vector<LockedPackage>());
    long known = 0;
    long tabled = 0;
    for (const LockedPackage& one : packages) {
      if (one.name.starts_with("nvidia-") || knowledge.releases.of(one.name).releases.empty()) continue;
      ++tabled;
      known += locked_release(one, packages, platform, knowledge) != nullptr ? 1 : 0;
    }
    if (known > best.first) best = {known, platform.abi};
    if (known == tabled) break;
  }
  platform.abi = best.second;
  return platform;
}

/// There is no environment to run a command in.
void address_to_lock(Finding& finding) {
  for (Remedy& remedy : finding.remedies) {
    const auto* install = std::get_if<Remedy::Install>(&remedy.action);
    if (install == nullptr || install->force) continue;
    const std::string from = install->index.empty() ? "" : " with the index " + install->index;
    remedy = {Remedy::Manual(),
              formatted("to {}, lock again{} for `{}`", remedy.purpose, from, join(install->requirements, " ")),
              remedy.relation == Remedy::Relation::next_step ? Remedy::Relation::separate : remedy.relation};
  }
  std::erase_if(finding.remedies, [](const Remedy& one) {
    return std::holds_alternative<Remedy::Install>(one.action) || std::holds_alternative<Remedy::Uninstall>(one.action);
  });
  finding.fixable = false;
}

}  // namespace

Result<Report> examine_lock(const DoctorRequest& request, const std::string& path, const Context& context) {
  const auto knowledge = load_knowledge(*context.files, context.environment);
  if (!knowledge) return failure_of(knowledge);
  const auto lock = LockFile::read(*context.files, path);
  if (!lock) return failure_of(lock);
  const Platform& system = request.saved && request.saved->whole_host ? request.saved->host.platform : context.platform;
  const WheelPlatform platform = platform_for(*lock, path, {system.cpu, std::nullopt, ""}, **knowledge, *context.files);
  const auto packages = lock->packages(platform);
  if (!packages) return fail("{}: {}", path, packages.error().message);

  Report report;
  report.knowledge = *knowledge;
  report.scope = request.scope;
  report.backend = request.backend;
  if (request.saved) report.host = request.saved->host;
  Python python;
  python.executable = formatted("{} for {}, as {} pins it", platform.python()->release().str(), platform.cpu, path);
  python.path = {formatted("/python{}.zip", platform.abi)};
  python.prefix = "/";
  python.installer = Installer::uv;
  report.python = std::make_shared<const Python>(std::move(python));
  judge_locked(report, *packages, platform);
  advise(report, *context.files, system);
  for (Finding& finding : report.findings) address_to_lock(finding);
  return report;
}

}  // namespace gpuprep
