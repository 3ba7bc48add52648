#include "fix/resolution.h"

#include <unistd.h>

#include "advice/help.h"
#include "base/secrets.h"
#include "fix/dry_runs.h"
#include "fix/files.h"
#include "fix/installer.h"
#include "fix/records.h"
#include "fs/real.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

/// Poetry may have to download every wheel to learn what it requires.
constexpr std::chrono::hours resolving_time{6};

Strings with_options(Strings command, const Strings& options) {
  append(command, options);
  return command;
}

class Resolver {
 public:
  Resolver(const Python& python, const Strings& sites, Environment variables, const Spawn& spawn, std::string scratch)
      : python_(python),
        sites_(sites),
        installed_(records_in(sites)),
        variables_(std::move(variables)),
        spawn_(spawn),
        scratch_(std::move(scratch)) {
    for (const char* name : {"FORCE_COLOR", "CLICOLOR_FORCE", "PIXI_COLOR"}) variables_.set(name, std::nullopt);
    variables_.set("NO_COLOR", "1");
  }

  Result<Resolution> resolve(const Remedies& commands) {
    if (auto copied = copy_project(); !copied) return failure_of(copied);
    for (const Remedy& command : commands) {
      if (auto asked = ask_about(command); !asked) return failure_of(asked);
      if (copy_) copy_->note_edits();
    }
    Resolution resolution{{}, copy_ ? copy_->edits() : std::vector<ProjectEdit>()};
    for (auto& [key, change] : changes_) {
      if (const InstalledRecord* record = find_installed(change)) change.from = record->release();
      if (auto saveable = check_saveable(change); !saveable) return failure_of(saveable);
      if (!change.from.empty() || !change.to.empty()) resolution.changes.push_back(std::move(change));
    }
    return resolution;
  }

 private:
  Result<void> copy_project() {
    if (python_.project.empty()) return {};
    const char* lock = python_.installer == Installer::uv       ? "uv.lock"
                       : python_.installer == Installer::poetry ? "poetry.lock"
                                                                : "pixi.lock";
    // pixi must see none of its environments, since it would take them for those of a project that has moved.
    const std::string left_out = python_.installer == Installer::conda ? paths::parent(python_.prefix) : python_.prefix;
    auto made = ProjectCopy::make(python_.project, lock, left_out, scratch_);
    if (!made) return failure_of(made);
    copy_ = std::move(*made);
    if (python_.installer != Installer::poetry) return {};
    // What `poetry env use` has chosen wins over VIRTUAL_ENV.
    return output_of({"poetry", "-C", paths::parent(python_.project), "env", "info", "--path"})
        .and_then([&](const Finished& answer) -> Result<void> {
          const std::string chosen(trim(answer.output));
          if (real_filesystem().real_path(chosen) == real_filesystem().real_path(python_.prefix)) return {};
          return fail("Poetry would change {} instead; choose this environment with `poetry env use`", chosen);
        });
  }

  Result<void> ask_about(const Remedy& remedy) {
    const Strings command = command_of(remedy);
    if (const auto* install = std::get_if<Remedy::Install>(&remedy.action)) return ask_about_install(*install, command);
    if (const auto* uninstall = std::get_if<Remedy::Uninstall>(&remedy.action)) {
      const PackageManager& manager = uninstall->manager;
      if (manager.program == "pixi") return ask_pixi(command);
      if (!manager.project.empty()) return run_on_copy(command).map([](const Finished&) {});
      for (const std::string& name : uninstall->packages) note({{name, manager.installer == Installer::conda}});
      return {};
    }
    const auto* other = std::get_if<Remedy::Command>(&remedy.action);
    if (other == nullptr || !other->before_resolving) return {};
    return run_on_copy(command).map([](const Finished&) {});
  }

  Result<void> ask_about_install(const Remedy::Install& install, const Strings& command) {
    const PackageManager& manager = install.manager;
    if (install.offline || (install.force && manager.program == "pixi")) {
      note_exact_reinstalls(install);
      return {};
    }
    if (manager.program == "pixi") return ask_pixi(command);
    const auto note_all = [&](const PackageChanges& changes) { note(changes); };
    switch (manager.installer) {
      case Installer::pip:
        return ask_pip(command).map(note_all);
      case Installer::uv:
        return ask_uv(command, !manager.project.empty() && !install.force).map(note_all);
      case Installer::poetry:
        return ask_poetry(command).map(note_all);
      case Installer::conda:
        break;
    }
    return ask_conda(command).map(note_all);
  }

  Result<PackageChanges> ask_conda(const Strings& command) const {
    const Strings dry_run = with_options(command, {"--dry-run"});
    const auto answer = finish(with_options(dry_run, {"--json"}));
    if (!answer) return failure_of(answer);
    if (answer->exit_status == 0) return read_conda_dry_run(answer->output);
    // Without --json, the solver explains a failure in words.
    return output_of(dry_run).and_then([&](const Finished&) -> Result<PackageChanges> {
      return fail("`{} --json` {}", shell_command(dry_run), answer->describe());
    });
  }

  /// Such a command names each release, and installs nothing else.
  void note_exact_reinstalls(const Remedy::Install& install) {
    for (const Requirement& one : parse_each(install.requirements)) {
      PackageChange change{one.name, install.manager.installer == Installer::conda, "", one.pinned().value_or("")};
      const InstalledRecord* record = find_installed(change);
      if (change.conda && record != nullptr) change.to = record->release();
      note({change});
    }
  }

  /// pip may download whole wheels to resolve, so the user sees its progress.
  Result<PackageChanges> ask_pip(const Strings& command) const {
    const Distribution* pip = python_.package("pip");
    if (pip != nullptr && Version::parse(pip->version) < Version{22, 2}) {
      return fail("pip {} cannot show what it would install; upgrade it with `{}`", pip->version,
                  shell_command({python_.executable, "-m", "pip", "install", "--upgrade", "pip"}));
    }
    const std::string report = scratch_ + "/report.json";
    return run_installer(with_options(command, {"--dry-run", "--report", report}), variables_)
        .and_then([&] { return real_filesystem().read(report); })
        .and_then(read_pip_report);
  }

  Result<PackageChanges> ask_uv(const Strings& command, bool edits_project) const {
    const std::string lock = python_.prefix + "/.lock";
    const bool had_lock = real_filesystem().exists(lock);
    const Strings sync{"uv", "sync", "--project", paths::parent(python_.project), "--frozen", "--inexact", "--dry-run"};
    auto answer = edits_project ? run_on_copy(with_options(command, {"--no-sync"}))
                                : output_of(with_options(command, {"--dry-run"}));
    if (answer && edits_project) {
      Strings with_section = sync;
      // `uv add` also installs the group or the extra that it adds to.
      for (size_t i = 0; i + 1 < command.size(); ++i) {
        if (command[i] == "--group") append(with_section, {"--group", command[i + 1]});
        if (command[i] == "--optional") append(with_section, {"--extra", command[i + 1]});
      }
      answer = run_on_copy(with_section);
    }
    // Even a dry run leaves uv's lock in the environment.
    if (!had_lock) unlink(lock.c_str());
    return answer.map([](const Finished& one) { return read_uv_dry_run(one.errors); });
  }

  Result<PackageChanges> ask_poetry(const Strings& command) const {
    const auto answer = run_on_copy(with_options(command, {"--dry-run"}));
    if (!answer) return failure_of(answer);
    return run_on_copy(with_options(command, {"--lock"})).map([&](const Finished&) {
      return read_poetry_dry_run(answer->output);
    });
  }

  /// pixi has no dry run, but it can write the lock file alone, and list what that holds.
  Result<void> ask_pixi(const Strings& command) {
    const Strings list{"pixi",   "list",     "-m",          python_.project, "-e", paths::name(python_.prefix),
                       "--json", "--frozen", "--no-install"};
    const auto locked = run_on_copy(with_options(command, {"--no-install"}))
                            .and_then([&](const Finished&) { return run_on_copy(list); })
                            .and_then([](const Finished& answer) { return read_pixi_list(answer.output); });
    if (!locked) return failure_of(locked);
    for (const PackageChange& change : *locked) {
      const InstalledRecord* record = find_installed(change);
      if (record == nullptr || !is_same_release(record->release(), change.to) || is_from_source(*record))
        note({change});
    }
    for (const InstalledRecord& record : installed_) {
      if ((record.conda || installer_of(real_filesystem(), record).starts_with("uv-pixi")) &&
          change_of(*locked, record.name, record.conda) == nullptr)
        note({{record.name, record.conda}});
    }
    return {};
  }

  /// pixi builds the project's own package again whenever its manifest changes.
  static bool is_from_source(const InstalledRecord& record) {
    const auto origin = read_direct_url(real_filesystem(), record);
    return origin && origin->states_editable;
  }

  Result<Finished> run_on_copy(const Strings& command) const { return output_of(copy_->redirected(command), command); }

  Result<Finished> finish(Strings command) const {
    const auto program = real_filesystem().find_program(command.front(), variables_);
    if (!program) return failure_of(program);
    command.front() = *program;
    return spawn_(command, variables_, resolving_time).map([](const Child& child) { return child(""); });
  }

  /// If the command fails, the user sees what it said. `shown` is the command as the error is to name it.
  Result<Finished> output_of(const Strings& command, const Strings& shown = {}) const {
    auto finished = finish(command);
    if (!finished || finished->exit_status == 0) return finished;
    const std::string said = replace_all(finished->errors + finished->output, scratch_, "");
    std::ignore = write_all(STDERR_FILENO, without_credentials(said));
    return fail("`{}` {}", without_credentials(shell_command(shown.empty() ? command : shown)), finished->describe());
  }

  void note(const PackageChanges& changes) {
    for (const PackageChange& change : changes) changes_.insert_or_assign({change.name, change.conda}, change);
  }

  const InstalledRecord* find_installed(const PackageChange& change) const {
    const auto found = std::find_if(installed_.begin(), installed_.end(), [&](const InstalledRecord& record) {
      return record.name == change.name && record.conda == change.conda;
    });
    return found == installed_.end() ? nullptr : &*found;
  }

  /// The journal could not bring back a distribution whose files no record lists.
  Result<void> check_saveable(const PackageChange& change) const {
    const InstalledRecord* record = find_installed(change);
    bool is_unlisted = record != nullptr && !record->files();
    for (const std::string& site : sites_) {
      for (const std::string& name : real_filesystem().names_in(site)) {
        is_unlisted =
            is_unlisted || (!change.conda && matches_any({"*.egg-info", "*.egg-link"}, name) &&
                            package_name(name.substr(0, std::min(name.find('-'), name.rfind('.')))) == change.name);
      }
    }
    if (!is_unlisted) return {};
    return fail("the plan replaces {}, which has no record of its files, so that could not be undone", change.name);
  }

  const Python& python_;
  const Strings& sites_;
  const InstalledRecords installed_;
  Environment variables_;
  const Spawn& spawn_;
  std::string scratch_;
  std::optional<ProjectCopy> copy_;
  std::map<std::pair<std::string, bool>, PackageChange> changes_;
};

}  // namespace

Result<Resolution> resolve_commands(const Remedies& commands, const Python& python, const Strings& sites,
                                    const Environment& variables, const Spawn& spawn) {
  return ScratchDirectory::make(variables).and_then([&](const ScratchDirectory& scratch) {
    return Resolver(python, sites, variables, spawn, scratch.path()).resolve(commands);
  });
}

bool is_same_release(const std::string& one, const std::string& other) {
  const auto first = WheelVersion::parse(one);
  const auto second = WheelVersion::parse(other);
  return one == other || (first && second && std::is_eq(first->compare(*second)) && first->local == second->local);
}

}  // namespace gpuprep
