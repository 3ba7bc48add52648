#include "engine/trials.h"

#include "engine/trial_cache.h"
#include "knowledge/words.h"
#include "model/job_names.h"
#include "repair/directory.h"

namespace gpuprep {
namespace {

/// A failed import may hide the loads after it, so one trace may not show all that is wrong.
constexpr int retrial_limit = 4;

bool is_as_predicted(const Trial& failure, const Outcome& predicted) {
  if (failure.result == TrialResult::failed) return predicted.verdict == Verdict::fails;
  return predicted.verdict == Verdict::cpu || (predicted.verdict == Verdict::fails && predicted.gpu_count == 0);
}

/// The trials of one component, and the repair that they bear out.
class ComponentTrials {
 public:
  ComponentTrials(const Examination& examination, const Observed& component, const Report& report,
                  const VariableChanges& changes, TrialPurpose purpose)
      : examination_(examination),
        component_(component),
        predicted_(report.outcome_of(component)),
        driver_(driver_of(component, report.host)),
        changes_(changes),
        purpose_(purpose),
        proof_(examination.proof()) {}

  /// `uses_cache` lets a cached trial take the place of a new one.
  Result<Trials> run(bool uses_cache) {
    uses_cache_ = uses_cache;
    Trials trials;
    const bool has_repair = !proof_.after.directory.empty();
    if (!has_repair || purpose_ != TrialPurpose::decide) trials.as_is = attempt(proof_.before);
    if (has_repair) trials.repaired = attempt(proof_.after);
    std::optional<Trial>& planned = has_repair ? trials.repaired : trials.as_is;
    if (!repair_from_trace(planned, trials) && planned && planned->failed()) {
      // A cached failure is reused only while its cause is still present.
      if (planned->cached && !is_as_predicted(*planned, predicted_)) return run(false);
      if (purpose_ == TrialPurpose::decide && !planned->is_repeatable && planned->stage != Stage::importing &&
          planned->result == TrialResult::failed) {
        // The job may be about to wait for those very GPUs.
        planned->result = TrialResult::no_answer;
        planned->detail = say::trial::gpu_taken(planned->detail).str();
        return trials;
      }
      if (has_repair && purpose_ == TrialPurpose::decide) trials.as_is = attempt(proof_.before);
      if (trials.as_is && trials.as_is->passed()) {  // The repair itself does the harm.
        proof_ = {{}, proof_.before, proof_.before};
        trials.repaired.reset();
      }
    }
    if (failure_) return tl::unexpected(*failure_);
    return trials;
  }

  const Proof& proof() const { return proof_; }

 private:
  /// Returns whether a trial has passed under a repair that was made from a failed one's trace.
  bool repair_from_trace(std::optional<Trial> trial, Trials& trials) {
    Repair repair = proof_.repair;
    std::string directory = directory_name(proof_.after.directory);
    for (int round = 0; round < retrial_limit && !driver_.devices.empty() && trial && !trial->loads.empty(); ++round) {
      std::vector<TracedLoad> trace = trial->loads;
      std::erase_if(trace, [](const TracedLoad& load) { return load.caller == preloader_name; });
      Proof proof = examination_.prove_from_trace(repair, component_.name, trace);
      if (std::exchange(directory, directory_name(proof.after.directory)) == directory) break;
      trial = attempt(proof.after);
      repair = proof.repair;
      if (!trial || !trial->passed()) continue;
      proof_ = std::move(proof);
      trials.repaired = std::move(trial);
      trials.trace = std::move(trace);
      return true;
    }
    return false;
  }

  /// Returns nothing if no trial is cached and only the cache may be used.
  std::optional<Trial> attempt(const Prediction& prediction) {
    const Context& context = examination_.context();
    const Program& program = examination_.program();
    const Stage predicted_stage =
        component_.is_package() && predicted_.rests_on_import ? Stage::importing : predicted_.doubtful_stage;
    const Stage stage = purpose_ == TrialPurpose::verify ? Stage::computing : predicted_stage;
    const TrialCache cache(context, program, prediction, *prediction.report.named(component_.name), driver_);
    if (auto known = uses_cache_ ? cache.find(stage) : std::nullopt; known || purpose_ == TrialPurpose::from_cache)
      return known;

    Trial untried;
    untried.detail = (program.call ? say::trial::none_in_data() : say::trial::embedded()).str();
    if (!program.call || !has_trial(component_)) return untried;
    LinkDirectory directory = prediction.directory;
    const auto repairs = place_directory(directory, context, false);
    if (!repairs) {
      failure_ = repairs.error();
      return std::nullopt;
    }
    TrialCall call{*program.call, first_paths(), changed(changed(context.environment, *repairs), changes_),
                   std::max(stage, Stage::listing)};
    // Under `run` the program is about to write the same bytecode. But `doctor` leaves the environment as it is, and
    // no command leaves this user's files in another user's environment.
    const bool is_anothers =
        belongs_to_another_user(program.python->prefix) || belongs_to_another_user(component_.path);
    if (purpose_ == TrialPurpose::verify || is_anothers) call.python.options.emplace_back("-B");
    keep_out_of_anothers_home(call.environment, context.cache);
    return cache.share(stage, prediction.report, [&] {
      context.progress(formatted("trying {}{}", component_.title, repairs->empty() ? "" : " with the repairs"));
      return run_trial(component_, call, *program.knowledge, context.spawn);
    });
  }

  Strings first_paths() const {
    if (const auto& live = examination_.request().target.live) return *live->python_path;
    const Context& context = examination_.context();
    const std::string first = script_directory(*context.files, *examination_.program().call, context.environment);
    return first.empty() ? Strings() : Strings{first};
  }

  const Examination& examination_;
  const Observed& component_;
  const Outcome& predicted_;
  const GpuRuntime& driver_;
  const VariableChanges& changes_;
  TrialPurpose purpose_;
  Proof proof_;
  bool uses_cache_ = true;
  std::optional<Error> failure_;
};

}  // namespace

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

Result<void> try_component(Examination& examination, const Observed& component, const Report& report,
                           const VariableChanges& changes, TrialPurpose purpose) {
  if (examination.context().environment.get(trial_variable)) return {};
  ComponentTrials runner(examination, component, report, changes, purpose);
  return runner.run(purpose != TrialPurpose::verify).map([&](Trials trials) {
    if (trials.as_is || trials.repaired) examination.accept(component.name, std::move(trials), runner.proof());
  });
}

}  // namespace gpuprep
