#include "repair/search.h"

#include "repair/steps.h"
#include "rules/faults.h"

namespace gpuprep {
namespace {

/// Each round links or preloads at least one more file, and a framework has about 20.
constexpr int round_limit = 32;

using RepairStep = std::function<bool(Repair&, const Facts&)>;
using ComponentStep = bool (*)(Repair&, const Observed&, const Facts&);

RepairStep for_component(ComponentStep step, size_t component) {
  return [=](Repair& repair, const Facts& facts) { return step(repair, *facts.all()[component], facts); };
}

/// Takes a step again and again, and keeps only what is an improvement.
void keep_improvements(const RepairStep& step, const Predict& predict, Proof& proof) {
  Repair grown = proof.repair;
  std::optional<Prediction> now;
  for (int round = 0; round < round_limit && step(grown, (now ? *now : proof.after).report); ++round) {
    now = predict(grown);
    if (!is_improvement(proof.after.report, now->report)) continue;
    proof.after = *now;
    proof.repair = grown;
  }
}

Proof begin_proof(const Predict& predict, Repair start) {
  Repair none;
  none.preloads_all = start.preloads_all;
  Prediction before = predict(none);
  Prediction after = start.empty() ? before : predict(start);
  return {std::move(start), std::move(before), std::move(after)};
}

/// How near a component is to a GPU.
int rank_of(const Outcome& outcome) {
  if (outcome.is_unobstructed()) return outcome.verdict == Verdict::gpu ? 3 : 2;
  return outcome.verdict == Verdict::unknown && !outcome.gpu_count ? 1 : 0;
}

bool can_start(const std::vector<Fault>& faults) {
  return std::none_of(faults.begin(), faults.end(),
                      [](const Fault& fault) { return fault.lost == Need::start && !fault.doubtful; });
}

}  // namespace

Proof search_repair(const Predict& predict, Repair start, bool sets_variables) {
  Proof proof = begin_proof(predict, std::move(start));
  keep_improvements(repair_driver, predict, proof);
  if (sets_variables) keep_improvements(repair_masks, predict, proof);
  std::vector<ComponentStep> steps{repair_libraries, repair_toolchain};
  if (sets_variables) steps = {repair_stack, repair_libraries, repair_stack, repair_toolchain, repair_with_override};
  const std::vector<const Observed*> components = std::as_const(proof.before.report).all();
  for (const ComponentStep step : steps) {
    for (size_t i = 0; i < components.size(); ++i) {
      if (proof.before.report.is_asked_about(*components[i])) keep_improvements(for_component(step, i), predict, proof);
    }
  }
  // A library that has just come within reach may want the driver under another name.
  keep_improvements(repair_driver, predict, proof);
  return proof;
}

Proof search_files(const Predict& predict, Repair start, size_t component) {
  Proof proof = begin_proof(predict, std::move(start));
  for (const ComponentStep step : {repair_libraries, repair_toolchain})
    keep_improvements(for_component(step, component), predict, proof);
  return proof;
}

bool cures(const Report& after, const Finding& finding) {
  return std::none_of(after.findings.begin(), after.findings.end(), [&](const Finding& left) {
    const bool shares = std::any_of(left.subjects.begin(), left.subjects.end(),
                                    [&](const std::string& subject) { return has(finding.subjects, subject); });
    return left.owner() == finding.owner() && (finding.subjects.empty() ? left.id == finding.id : shares);
  });
}

bool is_improvement(const Report& before, const Report& after) {
  bool better = std::any_of(before.findings.begin(), before.findings.end(), [&](const Finding& finding) {
    const bool counts =
        !finding.package || finding.id == FindingId::execstack_refused;  // That cure loads nothing else.
    return finding.severity != Severity::info && counts && cures(after, finding);
  });
  // A step may take a framework from the CPU to a failure, to reveal the next fault, only if `run` refuses the job.
  const auto engines = after.engines();
  const bool job_starts = std::any_of(engines.begin(), engines.end(),
                                      [&](const Observed* one) { return after.outcome_of(*one).is_unobstructed(); });
  const auto earlier = before.all();
  const auto later = after.all();
  for (size_t i = 0; i < earlier.size(); ++i) {
    const Outcome& was = before.outcomes[i];
    const Outcome& is = after.outcomes[i];
    const std::vector<Fault> faults_before = library_faults(*earlier[i], before);
    const std::vector<Fault> faults_after = library_faults(*later[i], after);
    if (rank_of(is) < rank_of(was) || (can_start(faults_before) && !can_start(faults_after))) return false;
    if (job_starts && earlier[i]->is_engine() && was.verdict == Verdict::cpu && is.verdict == Verdict::fails)
      return false;
    if (was.is_unobstructed() && (is.gpu_count < was.gpu_count || faults_after.size() > faults_before.size()))
      return false;
    // A package that fails all the same is no reason to change what every program loads.
    better = better || rank_of(is) > rank_of(was) ||
             (earlier[i]->is_package() && was.rests_on_import && !is.rests_on_import && is.gpu_count == 0);
  }
  return better;
}

}  // namespace gpuprep
