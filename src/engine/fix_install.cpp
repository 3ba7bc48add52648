#include "engine/fix_install.h"

#include <unistd.h>

#include "advice/help.h"
#include "advice/solver.h"
#include "base/secrets.h"
#include "engine/fix_plan.h"
#include "fix/heartbeat.h"
#include "fix/installer.h"

namespace gpuprep {
namespace {

/// The sites that an installer may write into, the one that gets the fix first.
Strings installers_sites(const Report& report, const Filesystem& files) {
  const Python& python = *report.python;
  Strings sites{site_to_fix(report)};
  const bool is_environment = python.root_of(sites.front()) == python.prefix;
  for (const std::string& site : python.sites()) {
    const auto is_it = [&](const std::string& other) { return files.real_path(other) == files.real_path(site); };
    if (is_environment == (python.root_of(site) == python.prefix) && files.access(site, W_OK) &&
        std::none_of(sites.begin(), sites.end(), is_it))
      sites.push_back(site);
  }
  return sites;
}

/// Something that the installer has done, and that the plan did not show.
const PackageChange* unplanned_change(const PackageChanges& done, const PackageChanges& plan) {
  for (const PackageChange& change : done) {
    const PackageChange* planned = change_of(plan, change.name, change.conda);
    if (planned == nullptr || (planned->to != PackageChange::from_source && !is_same_release(planned->to, change.to)))
      return &change;
  }
  return nullptr;
}

}  // namespace

StepInstaller::StepInstaller(const Report& report, const Context& context)
    : context_(context),
      python_(report.python),
      knowledge_(report.knowledge),
      sites_(installers_sites(report, *context.files)),
      variables_(installer_variables(context.environment, *report.python)) {}

Result<Resolution> StepInstaller::resolve(const FixStep& step) const {
  context_.progress("asking the installer what it would change");
  auto resolution = resolve_commands(step.commands, *python_, sites_, variables_, context_.spawn);
  if (!resolution) return fail("the installer cannot resolve the plan: {}", resolution.error().message);
  for (PackageChange& change : resolution->changes) {
    if (change.conda) continue;
    for (const Release& release : knowledge_->releases.of(change.name).releases) {
      if (is_same_release(release.version, change.to) && !change.download_bytes)
        change.download_bytes = release.download_bytes(context_.platform.cpu);
    }
  }
  return resolution;
}

Strings StepInstaller::overwritten_wheels(const PackageChanges& plan) const {
  // pip removes a file before it writes another in its place. Poetry, and uv before 0.10.5, may write into it.
  if (python_->installer != Installer::uv && python_->installer != Installer::poetry) return {};
  Strings names;
  for (const Distribution& installed : python_->packages) {
    for (const PackageChange& change : plan) {
      if (change.to.empty() || change.name == installed.name) continue;
      const PackageData* framework = knowledge_->framework_in(change.name);
      if ((framework != nullptr && has(framework->distributions, installed.name)) ||
          overwrite_each_other({change.name, change.to, ""}, installed, knowledge_->nvidia))
        add_once(names, installed.name);
    }
  }
  return names;
}

Result<void> StepInstaller::run_commands(const FixStep& step, const JournalStep& entry, const Journal& journal) const {
  const auto scratch = ScratchDirectory::make(variables_);
  if (!scratch) return failure_of(scratch);
  const auto constrained = held_to_plan(variables_, step.resolution->changes, scratch->path());
  if (!constrained) return failure_of(constrained);
  const auto heartbeat = Heartbeat::start(entry.directory);
  if (!heartbeat) return failure_of(heartbeat);
  for (const Remedy& remedy : step.commands) {
    const Strings command = command_of(remedy);
    const auto* install = std::get_if<Remedy::Install>(&remedy.action);
    // A project's tool would write the constraints into its lock file.
    const bool takes_constraints = install != nullptr && !install->force && install->manager.project.empty();
    context_.progress("running " + without_credentials(shell_command(command)));
    auto ran =
        run_installer(command, takes_constraints ? *constrained : variables_, {journal.lock(), heartbeat->lifeline()});
    if (!ran) return ran;
  }
  return {};
}

Result<void> StepInstaller::run(const FixStep& step, const Journal& journal) const {
  const PackageChanges& plan = step.resolution->changes;
  PlannedInstall planned{command_lines(step), sites_, *step.resolution, overwritten_wheels(plan),
                         python_->installer == Installer::uv};
  for (const Remedy& remedy : step.commands) {
    const auto* install = std::get_if<Remedy::Install>(&remedy.action);
    if (install != nullptr && !install->offline.value_or("").empty()) planned.downloads.push_back(*install->offline);
  }
  for (const std::string& directory : planned.downloads) {
    if (context_.files->exists(directory))
      return fail("{} is in the way, since the plan would fill that directory and then remove it", directory);
  }
  auto entry = journal.begin_install(planned);
  if (!entry) return failure_of(entry);
  auto ran = run_commands(step, *entry, journal);
  auto finished = journal.finish_install(*entry, ran.has_value());
  if (!ran || !finished) return ran ? finished : ran;
  for (const KeptItem& item : entry->kept) {
    if (item.reason == KeptItem::Reason::not_planned)
      context_.progress(item.what + " was changed meanwhile; that is no part of the fix, and an undo will leave it");
  }
  if (const PackageChange* stray = unplanned_change(entry->packages, plan)) {
    return fail("the installer {} {} {}, which the plan did not show", stray->to.empty() ? "removed" : "installed",
                stray->name, stray->to.empty() ? stray->from : stray->to);
  }
  return {};
}

Strings command_lines(const FixStep& step) {
  Strings lines;
  for (const Remedy& command : step.commands) lines.push_back(without_credentials(shell_command(command_of(command))));
  return lines;
}

}  // namespace gpuprep
