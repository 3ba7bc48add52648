#include "engine/fix.h"

#include "engine/fix_plan.h"
#include "fix/installer.h"
#include "fix/journal.h"
#include "fix/path_files.h"
#include "python/path_fix.h"
#include "remedy/help.h"

namespace gpuprep {
namespace {

/// What one install brings may need another: a compiler for a new framework, or files that two wheels share.
constexpr size_t install_round_limit = 3;

Strings command_lines(const FixStep& step) {
  Strings lines;
  for (const Remedy& command : step.commands) lines.push_back(shell_command(command_of(command)));
  return lines;
}

Result<Report> examine_python(const DoctorRequest& request, const Context& context) {
  auto report = examine(request, context);
  if (!report || (report->python && !report->python->sites().empty())) return report;
  if (!report->pending_runner.empty())
    return fail_as(EINVAL, "`{}` has yet to make or change the environment; let it do so first",
                   report->pending_runner);
  return fail_as(EINVAL, "there is no Python environment to fix{}",
                 report->python_problem.empty() ? "" : ": " + report->python_problem);
}

class Fixer {
 public:
  Fixer(const FixRequest& request, const Context& context, const Report& report)
      : request_(request),
        // Nothing that only looks may write bytecode into the environment.
        context_(context.with(changed(context.environment, {{"PYTHONDONTWRITEBYTECODE", "1", ""}}))),
        installing_(installer_variables(context.environment, report.python->executable)),
        python_(report.python),
        root_(python_->root_of(site_to_fix(report))) {}

  FixResult run() {
    const auto done = make_steps().and_then([&] { return check_health(); });
    if (!done) {
      result_.outcome = FixOutcome::failed;
      result_.problem = done.error().message + go_back();
    }
    return std::move(result_);
  }

 private:
  Result<FixStep> next_step() const {
    // Every step made so far is an install, since the paths come last.
    if (request_.installs && made_.size() < install_round_limit) {
      auto step = plan_install_step(request_.doctor, context_, other_indexes_);
      const auto repeats = [&](const FixStep& earlier) { return command_lines(earlier) == command_lines(*step); };
      if (!step || (!step->commands.empty() && std::none_of(result_.steps.begin(), result_.steps.end(), repeats)))
        return step;
    }
    return plan_path_step(request_.doctor, context_);
  }

  Result<void> lock() {
    auto opened = Journal::open(root_);
    if (!opened) return failure_of(opened);
    journal_.emplace(std::move(*opened));
    if (unfinished_step(*context_.files, *python_).empty()) return {};
    return fail("an earlier `gpuprep fix` was cut off; `gpuprep fix --undo` puts everything back");
  }

  Result<void> make_steps() {
    if (!unfinished_step(*context_.files, *python_).empty()) {
      if (auto locked = lock(); !locked) return locked;
    }
    while (true) {
      auto step = next_step();
      if (!step) return failure_of(step);
      if (step->commands.empty() && !step->paths) return {};
      if (request_.agrees && !journal_) {
        // Another may have been at work until now, so the step is planned again under the lock.
        if (auto locked = lock(); !locked) return locked;
        continue;
      }
      request_.show(*step);
      auto resolved = request_.agrees ? resolve(*step) : Result<void>();
      if (!resolved && has_other_way(*step)) {
        context_.progress(resolved.error().message + "; trying the default index alone");
        continue;
      }
      result_.steps.push_back(*step);
      if (!resolved) return resolved;
      if (!request_.agrees || ((made_.empty() || !step->paths) && !request_.agrees())) {
        if (made_.empty()) result_.outcome = FixOutcome::planned;
        return {};
      }
      if (auto made = make(*step); !made || step->paths) return made;
    }
  }

  bool has_other_way(const FixStep& step) {
    const auto names_index = [](const Remedy& one) {
      const auto* install = std::get_if<Remedy::Install>(&one.action);
      return install != nullptr && !install->index.empty();
    };
    if (std::none_of(step.commands.begin(), step.commands.end(), names_index) || !std::exchange(other_indexes_, false))
      return false;
    const auto other = plan_install_step(request_.doctor, context_, false);
    return other && !other->commands.empty();
  }

  Strings project_files() const {
    if (python_->project.empty()) return {};
    return {python_->project,
            paths::parent(python_->project) + (python_->installer == Installer::uv ? "/uv.lock" : "/pixi.lock")};
  }

  Result<void> run_all(const std::vector<Strings>& commands) const {
    for (const Strings& command : commands) {
      context_.progress("running " + shell_command(command));
      if (auto ran = run_installer(command, installing_, journal_->lock()); !ran) return ran;
    }
    return {};
  }

  Result<void> resolve(const FixStep& step) const {
    std::vector<Strings> commands;
    for (const Remedy& one : step.commands) {
      if (Strings command = resolving_command(one); !command.empty()) commands.push_back(std::move(command));
    }
    if (commands.empty()) return {};
    // Even a dry run of uv's leaves its lock file.
    Strings trees = project_files();
    trees.push_back(python_->prefix + "/.lock");
    const auto number = journal_->begin(trees, {});
    if (!number) return failure_of(number);
    auto ran = run_all(commands).map_error(
        [](const Error& error) { return Error{"the installer cannot resolve the plan: " + error.message}; });
    return journal_->undo(*number).and_then([&] { return ran; });
  }

  Result<void> make(const FixStep& step) {
    if (!before_) {
      for (const FixEntry& entry : step.paths ? step.paths->entries : std::vector<FixEntry>())
        tried_.push_back(entry.name);
      tries_all_ = !step.paths;
      auto health = examine_health(request_.doctor, context_, [&](const std::string& name) { return tries(name); });
      if (!health) return failure_of(health);
      before_ = std::move(*health);
    }
    Strings trees = step.paths ? path_fix_files(*step.paths) : project_files();
    if (!step.paths) trees.push_back(root_);
    // Scripts go beside a site that is in no environment of its own.
    if (!step.paths && root_ != python_->prefix)
      trees.push_back(paths::parent(paths::parent(paths::parent(root_))) + "/bin");
    const auto number = journal_->begin(trees, command_lines(step));
    if (!number) return failure_of(number);
    made_.push_back(*number);
    std::vector<Strings> commands;
    for (const Remedy& one : step.commands) commands.push_back(command_of(one));
    result_.outcome = FixOutcome::changed;
    return (step.paths ? write_path_fix(*step.paths, root_) : run_all(commands)).and_then([&] {
      return journal_->finish(*number);
    });
  }

  bool tries(const std::string& name) const { return tries_all_ || has(tried_, name); }

  Result<void> check_health() const {
    if (!before_) return {};
    const auto after = examine_health(request_.doctor, context_, [&](const std::string& name) { return tries(name); });
    if (!after) return failure_of(after);
    const Strings worse = what_is_worse(*before_, *after);
    if (worse.empty()) return {};
    return fail("it made things worse: {}", listing(worse, 4));
  }

  /// Returns the end of the sentence.
  std::string go_back() {
    if (made_.empty()) return "; nothing was changed";
    for (; !made_.empty(); made_.pop_back()) {
      if (const auto undone = journal_->undo(made_.back()); !undone)
        return formatted("; then, while going back: {}; `gpuprep fix --undo` tries again", undone.error().message);
    }
    return "; everything was put back";
  }

  const FixRequest& request_;
  Context context_;
  Environment installing_;
  std::shared_ptr<const Python> python_;
  std::string root_;
  std::optional<Journal> journal_;
  std::vector<int> made_;
  bool other_indexes_ = true;
  std::optional<Health> before_;
  Strings tried_;
  bool tries_all_ = false;
  FixResult result_;
};

Result<FixResult> with_report(FixResult result, const DoctorRequest& request, const Context& context) {
  return examine(request, context).map([&](Report report) {
    result.report = std::move(report);
    return std::move(result);
  });
}

}  // namespace

Result<FixResult> fix_environment(const FixRequest& request, const Context& context) {
  const auto report = examine_python(request.doctor, context);
  if (!report) return failure_of(report);
  // The target is settled once: an install must not lead to another interpreter.
  FixRequest settled = request;
  if (!settled.doctor.target.python) settled.doctor.target.python = report->python->executable;
  FixResult result = Fixer(settled, context, *report).run();
  return with_report(std::move(result), settled.doctor, context);
}

Result<FixResult> undo_fixes(const DoctorRequest& request, const Context& context) {
  const auto report = examine(request, context);
  if (!report) return failure_of(report);
  Strings roots = report->python ? journal_roots(*context.files, *report->python) : Strings();
  // An install that was cut off may have left the interpreter unable to start.
  for (const std::string& named : request.target.python ? Strings{*request.target.python} : request.target.command) {
    const std::string path = context.files->normalized(named);
    for (const std::string& root : {path, path + "/.venv", paths::parent(paths::parent(path))}) {
      if (!report->python && context.files->exists(root + "/" + journal_names::directory)) add_once(roots, root);
    }
  }
  FixResult result;
  for (const std::string& root : roots) {
    const auto journal = Journal::open(root);
    Result<void> undone = journal.map([](const Journal&) {});
    for (std::vector<int> steps = journal ? journal->steps() : std::vector<int>(); undone && !steps.empty();
         steps.pop_back()) {
      undone = journal->undo(steps.back());
      result.outcome = FixOutcome::undone;
    }
    if (!undone) return with_report({FixOutcome::failed, {}, undone.error().message}, request, context);
  }
  if (roots.empty() && !report->python)
    return examine_python(request, context).map([](const Report&) { return FixResult(); });
  return with_report(std::move(result), request, context);
}

}  // namespace gpuprep
