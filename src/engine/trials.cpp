#include "engine/trials.h"

#include "engine/trial_cache.h"
#include "rules/faults.h"

namespace gpuprep {
namespace {

/// A failed import may hide the loads after it, so one trace may not show all that is wrong.
constexpr int retrial_limit = 4;

class FrameworkTrial {
 public:
  FrameworkTrial(RepairLoop& loop, const Observed& predicted, const Report& report, const VariableChanges& changes,
                 TrialPurpose purpose)
      : loop_(loop), predicted_(predicted), report_(report), changes_(changes), purpose_(purpose) {
    while (loop.program.component_at(index_).name != predicted.name) ++index_;
  }

  /// `recalls` lets a remembered trial take the place of a new one.
  Result<Trials> run(bool recalls) {
    recalls_ = recalls;
    Trials trials;
    const bool repairs = !loop_.proof.after.directory.empty();
    if (!repairs || purpose_ != TrialPurpose::decide) trials.as_is = attempt(loop_.proof.before);
    if (repairs) trials.repaired = attempt(loop_.proof.after);
    const std::optional<Trial> planned = repairs ? trials.repaired : trials.as_is;
    if (auto cured = repair_from_trace(planned)) {
      trials.repaired = std::move(cured);
    } else if (planned && planned->failed()) {
      // A failure that nothing explains may have passed since.
      if (planned->cached && planned->verdict != predicted_.verdict) return run(false);
      if (purpose_ == TrialPurpose::decide && !planned->lasting && planned->stage != Stage::importing &&
          planned->verdict == Verdict::fails) {
        // The job may be about to wait for those very GPUs.
        Trial& trial = repairs ? *trials.repaired : *trials.as_is;
        trial.verdict = Verdict::unknown;
        trial.detail = "a GPU was full or taken: " + trial.detail;
        return trials;
      }
      if (repairs && purpose_ == TrialPurpose::decide) trials.as_is = attempt(loop_.proof.before);
      if (trials.as_is && trials.as_is->verdict == Verdict::gpu) {  // The repair itself does the harm.
        loop_.proof = {{}, loop_.proof.before, loop_.proof.before};
        trials.repaired.reset();
      }
    }
    if (failure_) return tl::unexpected(*failure_);
    return trials;
  }

 private:
  /// Returns the trial that passed, if one did. The loop then has its repair.
  std::optional<Trial> repair_from_trace(std::optional<Trial> trial) {
    std::vector<TracedLoad>& traced = loop_.program.component_at(index_).loads.traced;
    Repair repair = loop_.proof.repair;
    std::string directory = directory_name(loop_.proof.after.directory);
    const bool has_devices = !driver_of(predicted_, report_.host).devices.empty();
    for (int round = 0; round < retrial_limit && has_devices && trial && !trial->loads.empty(); ++round) {
      traced = trial->loads;
      std::erase_if(traced, [](const TracedLoad& load) { return load.caller == preloader_name; });
      Proof proof = loop_.prove(repair);
      if (std::exchange(directory, directory_name(proof.after.directory)) == directory) break;
      trial = attempt(proof.after);
      repair = proof.repair;
      if (!trial || trial->verdict != Verdict::gpu) continue;
      loop_.proof = std::move(proof);
      return trial;
    }
    traced.clear();
    return std::nullopt;
  }

  /// None if there is nothing to recall, and no import is wanted.
  std::optional<Trial> attempt(const Prediction& prediction) {
    const Context& context = loop_.context();
    const Component& component = predicted_;
    const Stage stage = purpose_ == TrialPurpose::verify ? Stage::computing : predicted_.doubtful_stage;
    const TrialCache cache(context, loop_.program, prediction, index_, driver_of(predicted_, report_.host));
    if (auto known = recalls_ ? cache.recall(stage) : std::nullopt; known || purpose_ == TrialPurpose::recall)
      return known;

    Trial untried;
    untried.detail = loop_.program.call ? "its data file has no `trial`" : "an embedded interpreter cannot be started";
    if (!loop_.program.call || !has_trial(component)) return untried;
    LinkDirectory directory = prediction.directory;
    const auto repairs = place_directory(directory, context, false);
    if (!repairs) {
      failure_ = repairs.error();
      return std::nullopt;
    }
    TrialCall call{*loop_.program.call, first_paths(), changed(changed(context.environment, *repairs), changes_),
                   std::max(stage, Stage::listing)};
    // The program would write bytecode in a moment. `doctor` leaves the environment as it is, and nobody
    // leaves files of their own in another user's.
    const bool is_anothers =
        belongs_to_another_user(loop_.program.python->prefix) || belongs_to_another_user(component.path);
    if (purpose_ == TrialPurpose::verify || is_anothers) call.python.options.emplace_back("-B");
    keep_out_of_anothers_home(call.environment, context.cache);
    return cache.share(stage, prediction.report, [&] {
      context.progress(formatted("trying {}{}", component.title, repairs->empty() ? "" : " with the repairs"));
      return run_trial(component, call, *loop_.program.knowledge, context.spawn);
    });
  }

  Strings first_paths() const {
    if (const auto& live = loop_.request().target.live) return *live->python_path;
    const std::string first =
        script_directory(*loop_.context().files, *loop_.program.call, loop_.context().environment);
    return first.empty() ? Strings() : Strings{first};
  }

  RepairLoop& loop_;
  const Observed& predicted_;
  const Report& report_;
  const VariableChanges& changes_;
  TrialPurpose purpose_;
  size_t index_ = 0;
  bool recalls_ = true;
  std::optional<Error> failure_;
};

}  // namespace

bool is_in_doubt(const Observed& framework, const Report& report) {
  // No program is refused for a package that loads into a framework, so only `--verify` tries a sound one.
  if (framework.is_package() && (framework.verdict == Verdict::gpu || !has_trial(framework))) return false;
  return report.scope == Scope::here && report.backend != Backend::cpu && !framework.is_native() &&
         !framework.settings.selects_cpu && !driver_of(framework, report.host).devices.empty() &&
         (framework.verdict != Verdict::gpu || framework.basis != Basis::tested);
}

void keep_out_of_anothers_home(Environment& environment, const UserCache& cache) {
  const std::string home = environment.text("HOME");
  if (!belongs_to_another_user(home)) return;
  const auto root =
      std::find_if(cache.roots.begin(), cache.roots.end(), [](auto& one) { return provide_root(one).has_value(); });
  const std::string own_home = root != cache.roots.end() ? *root + "/trial-home" : "/nonexistent";
  if (root != cache.roots.end()) make_directories(own_home);
  // The packages in the user's own site must still be found.
  if (!environment.get("PYTHONUSERBASE")) environment.set("PYTHONUSERBASE", home + "/.local");
  environment.set("HOME", own_home);
  environment.set("XDG_CACHE_HOME", own_home + "/.cache");
}

Result<void> try_framework(RepairLoop& loop, const Observed& predicted, const Report& report,
                           const VariableChanges& changes, TrialPurpose purpose) {
  if (loop.context().environment.get(trial_variable)) return {};
  return FrameworkTrial(loop, predicted, report, changes, purpose)
      .run(purpose != TrialPurpose::verify)
      .map([&](Trials trials) {
        if (trials.as_is || trials.repaired) loop.trials[predicted.name] = std::move(trials);
      });
}

}  // namespace gpuprep
