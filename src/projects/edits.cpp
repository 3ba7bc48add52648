#include "projects/edits.h"

#include "advice/edit_words.h"
#include "advice/no_build.h"
#include "knowledge/words.h"
#include "projects/names.h"
#include "projects/proposal.h"
#include "projects/reading.h"
#include "projects/suitable_builds.h"
#include "rules/evaluate.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

/// How many edits are judged in one search.
constexpr int proof_limit = 25;

class EditAdviser {
 public:
  EditAdviser(const Report& report, const Wants& wants, const ChosenReleases& selection, const EditedFile& file)
      : report_(report),
        knowledge_(*report.knowledge),
        before_(selection.picks),
        file_(file),
        is_lock_(wants.coverage == DependencyFile::Coverage::lock && report.project &&
                 file.path != report.project->path),
        is_listing_(wants.coverage == DependencyFile::Coverage::listing),
        target_(gpu_target_of(report.host)),
        wants_(editable(wants)),
        builds_(wants_, target_, knowledge_, true) {}

  /// The distribution in the file that holds a component, and whether that is conda's.
  const Pick* pick_of(const std::string& owner) const {
    const Observed* component = report_.named(owner);
    if (component == nullptr) return nullptr;
    const Pick* wheel = pick_named(before_, component->origin.distribution);
    return wheel != nullptr && !wheel->is_condas ? wheel : pick_named(before_, component->origin.distribution, true);
  }

  bool has_suitable_build(const Pick& pick) const {
    return builds_.has_any(builds_.distribution_for(pick.name, pick.conda), pick.conda, true);
  }

  /// The nearest edit that cures these components, and the nearest from the default index if that is another.
  Remedies edits_for(const Strings& owners) const {
    Remedies remedies;
    for (const bool other_indexes : {true, false}) {
      if (other_indexes && !file_.allows_other_indexes) continue;
      const auto edit = edit_on_nearest_python(owners, other_indexes);
      if (!edit || (!other_indexes && !edit->index.empty())) break;
      add_alternatives(remedies, {{*edit}});
      if (edit->index.empty()) break;
    }
    return remedies;
  }

  /// Whether there is an edit, and the first leaves every other framework as it is.
  bool changes_only(const Remedies& edits, const std::string& owner) const {
    const auto* edit = edits.empty() ? nullptr : std::get_if<Remedy::Edit>(&edits.front().action);
    return edit != nullptr &&
           std::none_of(edit->changes.begin(), edit->changes.end(), [&](const Remedy::Edit::Change& change) {
             const PackageData* framework = knowledge_.framework_in(change.name);
             return framework != nullptr && framework->name != owner;
           });
  }

  Phrase why_no_edit(const std::string& owner) const {
    const Observed& component = *report_.named(owner);
    const Pick* pick = pick_of(owner);
    const auto is_stuck = [&](const Pick& other) {
      return other.release != nullptr && has_gpu_builds(other.name, other.conda, knowledge_) &&
             !has_suitable_build(other) && parent_of(other.name, *other.release, knowledge_) == component.data;
    };
    const auto stuck = std::find_if(before_.begin(), before_.end(), is_stuck);
    if (pick != nullptr && has_suitable_build(*pick) && stuck != before_.end())
      return say::project::held_by(component.title, stuck->name);
    if (pick != nullptr && has_suitable_build(*pick)) return say::project::no_agreeing_releases(component.title);
    if (pick != nullptr && !pick->conda)
      return why_no_build(component, builds_.distribution_for(pick->name, false),
                          {wants_.platform.cpu, std::nullopt, ""}, target_, knowledge_);
    if (component.parent) return say::project::match_parent(component.title, describe_parent(*component.parent));
    return say::project::other_build(component.title);
  }

 private:
  /// A lock file is made again from its manifest, to which any of its GPU packages can be added.
  Wants editable(Wants wants) const {
    drop_assumed_bounds(wants);
    if (wants.coverage == DependencyFile::Coverage::requirements && file_.lines.empty()) return wants;
    const Dependencies locked = std::exchange(wants.lines, file_.lines);
    wants.coverage = DependencyFile::Coverage::requirements;
    for (const Dependency& line : locked) {
      const std::string& name = line.requirement.name;
      const Observed* component =
          report_.named(data_of(name, knowledge_).is_framework ? data_of(name, knowledge_).name : name);
      const bool is_gpus = (component != nullptr && !component->origin.is_optional) ||
                           (line.conda && knowledge_.framework_with_part(name) != nullptr);
      if (is_gpus && wants.line_for(name, line.conda.has_value()) == nullptr)
        wants.lines.push_back({.requirement = {name},
                               .conda = line.conda ? std::optional(CondaSpec()) : std::nullopt,
                               .is_transitive = line.is_transitive});
    }
    return wants;
  }

  /// Gives each owner's line the name of its GPU build, and takes out the lines of a framework's other distributions
  /// and of its parts, which the new release brings.
  Wants with_owners_renamed(const Strings& owners, Strings& renamed, Remedy::Edit& removals) const {
    Wants wants = wants_;
    for (const std::string& owner : owners) {
      const Pick& pick = *pick_of(owner);
      const std::string name = builds_.distribution_for(pick.name, pick.conda);
      const PackageData* framework = pick.conda ? nullptr : knowledge_.framework_in(name);
      const auto is_needless = [&](const Dependency& line) {
        const std::string& other = line.requirement.name;
        if (framework == nullptr) return name != pick.name && other.starts_with(pick.name + "-");
        return !line.conda && other != pick.name &&
               (has(framework->distributions, other) || matches_any(framework->parts, other));
      };
      for (const Dependency& line : wants.lines) {
        if (is_needless(line) && !line.where.file.empty())
          removals.changes.push_back({line.requirement.name, "", line.where.file, line.where.line});
      }
      std::erase_if(wants.lines, is_needless);
      if (name != pick.name || is_lock_) renamed.push_back(name);
      for (Dependency& line : wants.lines) {
        if (line.requirement.name == pick.name) line.requirement.name = name;
      }
      if (wants.line_for(name, pick.conda) == nullptr && !pick.conda) wants.lines.push_back({{name}});
    }
    return wants;
  }

  std::optional<Remedy::Edit> edit_on_nearest_python(const Strings& owners, bool other_indexes) const {
    const Version now = wants_.platform.python()->release();
    std::vector<Version> pythons = known_pythons();
    std::stable_sort(pythons.begin(), pythons.end(), [&](const Version& one, const Version& other) {
      return std::abs(one.part(1) - now.part(1)) < std::abs(other.part(1) - now.part(1));
    });
    // A project's code may need its oldest Python's features, but is likely to run on a newer one than it allows.
    const auto is_allowed = [&](const Version& python) { return file_.pythons.empty() || has(file_.pythons, python); };
    std::erase_if(pythons, [&](const Version& python) { return !is_allowed(python) && python < file_.pythons.back(); });
    std::stable_partition(pythons.begin(), pythons.end(), is_allowed);
    Strings renamed;
    Remedy::Edit removals;
    Wants wants = with_owners_renamed(owners, renamed, removals);
    Strings moving;
    for (const std::string& owner : owners)
      moving.push_back(builds_.distribution_for(pick_of(owner)->name, pick_of(owner)->conda));
    for (const Version& python : pythons) {
      wants.platform = with_python(wants.platform, python);
      const SuitableBuilds builds(wants, target_, knowledge_, other_indexes);
      const auto has_build = [&](const std::string& name) {
        return builds.has_any(name, wants.line_for(name, false) == nullptr, false);
      };
      if (!std::all_of(moving.begin(), moving.end(), has_build)) continue;
      if (auto edit = proven_edit(wants, builds, owners, moving, renamed)) {
        append(edit->changes, removals.changes);
        if (python != now) edit->python = python;
        edit->widens_python = !is_allowed(python);
        if (is_listing_) ask_for_plain_builds(*edit);
        edit->file = file_.path;
        edit->takes_options = file_.takes_options;
        edit->has_hashes = file_.has_hashes;
        if (is_lock_) edit->lock = report_.project->path;
        return edit;
      }
    }
    return std::nullopt;
  }

  /// What a list of packages shows is installed, and an installed 2.8.0+cu126 would meet ==2.8.0.
  void ask_for_plain_builds(Remedy::Edit& edit) const {
    edit.old_index.clear();
    for (Remedy::Edit::Change& change : edit.changes) {
      const Pick* old = pick_named(before_, change.name);
      if (old != nullptr && contains(old->version, "+") &&
          change.requirement.ends_with("==" + public_version(old->version)))
        change.requirement = replace_all(change.requirement, "==", "===");
    }
  }

  /// An extension is tied to its framework even where the table has its pinned release only for other Pythons.
  bool is_tied_to_parent(const OpenChoice& choice, const Picks& so_far) const {
    const std::string& name = choice.own.name;
    const auto is_known_parent = [&](const Pick& one) {
      return one.release != nullptr && data_of(one.name, knowledge_).name == knowledge_.package(name).package.parent;
    };
    if (choice.own.specifiers.empty() || std::none_of(so_far.begin(), so_far.end(), is_known_parent)) return false;
    const std::vector<Release>& rows = table_of(name, choice.conda, knowledge_).releases;
    return std::any_of(rows.begin(), rows.end(), [&](const Release& one) { return choice.own.allows(one.version); });
  }

  /// What is not at fault stays as it is, if it can.
  Picks candidates(const OpenChoice& choice, const Picks& so_far, const Wants& wants, const SuitableBuilds& builds,
                   bool must_move) const {
    const std::string& name = choice.own.name;
    if (auto copy =
            choice.conda ? std::nullopt : condas_copy({choice.line, false, {name}, choice.needed}, so_far, knowledge_))
      return {std::move(*copy)};
    const PackageData* framework = knowledge_.framework_in(name);
    const auto old = std::find_if(before_.begin(), before_.end(), [&](const Pick& one) {
      return one.conda == choice.conda &&
             (one.name == name || (must_move && framework != nullptr && has(framework->distributions, one.name)));
    });
    Picks picks = builds.ranked(choice, so_far, old != before_.end() ? old->version : "");
    if (old != before_.end() && !must_move &&
        (old->release == nullptr ? !is_tied_to_parent(choice, so_far) : has_wheel(*old->release, wants.platform))) {
      Pick same = *old;
      same.needs.clear();
      for (const Finding& finding : report_.findings) {
        if (finding.id == FindingId::numpy_mismatch && pick_of(finding.owner()) == &*old && old->release != nullptr)
          same.additions = numpy_bounds(*report_.named(finding.owner()));
      }
      picks.insert(picks.begin(), std::move(same));
    }
    return picks;
  }

  std::optional<Remedy::Edit> proven_edit(const Wants& wants, const SuitableBuilds& builds, const Strings& owners,
                                          const Strings& moving, const Strings& renamed) const {
    std::optional<Remedy::Edit> edit;
    int proofs_left = proof_limit;
    const bool pins_libraries = std::any_of(wants.lines.begin(), wants.lines.end(), [&](const Dependency& line) {
      return !line.conda && is_gpu_library_package(line.requirement.name, knowledge_);
    });
    Strategy strategy{[&](const OpenChoice& choice, const Picks& so_far) {
      return proofs_left > 0 ? candidates(choice, so_far, wants, builds, has(moving, choice.own.name)) : Picks();
    }};
    strategy.accepts = [&](const Picks& picks, Strings& at_fault) {
      if (proofs_left-- <= 0) return false;
      for (const bool drops_libraries : {false, true}) {
        Proposal proposal = propose(wants, before_, picks, renamed, drops_libraries, knowledge_);
        pin_what_stays(proposal.after, picks);
        if (!edit && passes(proposal, owners, picks, at_fault)) {
          edit = std::move(proposal.edit);
          raise_oldest_python(*edit, picks);
        }
        if (edit || !pins_libraries) break;
      }
      return edit.has_value();
    };
    strategy.heeds_lines = false;
    strategy.frameworks_first = true;
    search_releases(wants, strategy, knowledge_);
    return edit;
  }

  /// uv and Poetry lock for every Python that a project allows, and refuse a release that needs a later one.
  void raise_oldest_python(Remedy::Edit& edit, const Picks& picks) const {
    const bool states_range = !file_.pythons.empty() && file_.pythons != known_pythons();
    if (!states_range || paths::name(file_.path) != "pyproject.toml") return;
    const auto suits_all = [&](const Version& python) {
      return std::all_of(edit.changes.begin(), edit.changes.end(), [&](const Remedy::Edit::Change& change) {
        const Pick* pick = pick_named(picks, change.name);
        const auto range =
            pick != nullptr && pick->release != nullptr ? VersionRange::parse(pick->release->python) : std::nullopt;
        return !range || !range->least() || range->least()->release() <= python;
      });
    };
    const auto oldest = std::find_if(file_.pythons.rbegin(), file_.pythons.rend(), suits_all);
    if (oldest != file_.pythons.rbegin() && oldest != file_.pythons.rend())
      edit.changes.push_back({"python", "python>=" + oldest->str(), "", 0});
  }

  /// A project's tool keeps the locked versions, and an installer the installed ones, that it need not change.
  void pin_what_stays(Wants& after, const Picks& picks) const {
    if (!is_lock_ && !is_listing_) return;
    for (const Pick& pick : picks) {
      if (!pick.version.empty() && !pick.is_condas && after.line_for(pick.name, pick.conda) != nullptr)
        after.lines.push_back({.requirement = {pick.name, pick.extras, {"==" + pick.version}},
                               .conda = pick.conda ? std::optional(CondaSpec()) : std::nullopt});
    }
  }

  /// Only what no release could cure may be left of the faults, and nothing may be new. An extension that has no table
  /// may no longer fit, and is then added to the edit. A package that fails is added to `at_fault`.
  bool passes(Proposal& proposal, const Strings& owners, const Picks& picks, Strings& at_fault) const {
    const Wants& after = proposal.after;
    const ChosenReleases selection = installers_choice(after, knowledge_);
    const auto is_chosen = [&](const Pick& pick) {
      const Pick* chosen = pick_named(selection.picks, pick.name, pick.conda);
      return chosen == nullptr || pick.release == nullptr || chosen->release != nullptr;
    };
    if (!selection.collisions.empty() || !std::all_of(picks.begin(), picks.end(), is_chosen)) return false;
    const Report judged = report_on(report_, after, selection);
    const auto is_left_open = [&](const std::string& owner) {
      const Observed* component = judged.named(owner);
      return component != nullptr && judged.verdict_of(*component) == Verdict::unknown &&
             (!component->pinning->lacking.empty() || component->kind == BuildKind::unknown);
    };
    if (std::any_of(owners.begin(), owners.end(), is_left_open)) return false;
    return std::none_of(judged.findings.begin(), judged.findings.end(), [&](const Finding& finding) {
      proposal.edit.needs_fix = proposal.edit.needs_fix || finding.repairable;
      const auto is_same = [&](const Finding& old) { return old.id == finding.id && old.owner() == finding.owner(); };
      const Observed* component = judged.named(finding.owner());
      const bool is_untabled = component != nullptr && component->is_package() && !component->described;
      if (is_untabled && finding.id == FindingId::extension_mismatch)
        add_once(proposal.edit.stale_extensions, component->name);
      const bool is_old = std::any_of(report_.findings.begin(), report_.findings.end(), is_same) &&
                          !has(owners, finding.owner()) && finding.id != FindingId::numpy_mismatch;
      const bool fails = is_about_releases(finding, judged) && !is_untabled && !is_old;
      if (fails && component != nullptr && component->is_package()) add_once(at_fault, component->origin.distribution);
      return fails;
    });
  }

  const Report& report_;
  const Knowledge& knowledge_;
  const Picks& before_;
  const EditedFile& file_;
  bool is_lock_;
  bool is_listing_;
  GpuTarget target_;
  Wants wants_;
  SuitableBuilds builds_;
};

}  // namespace

bool is_about_releases(const Finding& finding, const Facts& facts) {
  using enum FindingId;
  constexpr std::array ids{driver_too_old,     gpu_arch_unsupported, cpu_only_build,      wrong_vendor_build,
                           extension_mismatch, numpy_mismatch,       library_missing,     library_wrong_major,
                           cudnn_too_old,      ptxas_shadowed,       mixed_cuda_packages, frameworks_conflict};
  const Observed* component = facts.named(finding.owner());
  // To compile PTX only takes time.
  if (finding.id == gpu_arch_unsupported && finding.severity == Severity::warning && component != nullptr &&
      card_fit(*component, gpu_target_of(facts.host), facts.knowledge->nvidia) == CardFit::compiled_by_driver)
    return false;
  const bool collides = finding.id == not_checked && component != nullptr && !component->pinning->collision.empty();
  return finding.severity != Severity::info && (component == nullptr || !component->origin.is_optional) &&
         (has(ids, finding.id) || collides);
}

Report report_on(const Facts& machine, const Wants& wants, const ChosenReleases& selection) {
  Facts facts = machine;
  facts.frameworks.clear();
  facts.packages.clear();
  add_selected_components(facts, wants, selection, [](const Soname&) { return false; });
  return evaluate(std::move(facts));
}

void advise_edits(Report& report, const Wants& wants, const ChosenReleases& selection, const EditedFile& file) {
  const Report judged = report;
  const EditAdviser adviser(judged, wants, selection, file);
  const auto is_curable = [&](const Finding& finding) {
    const Pick* pick = is_about_releases(finding, judged) ? adviser.pick_of(finding.owner()) : nullptr;
    return pick != nullptr && (finding.id == FindingId::numpy_mismatch || adviser.has_suitable_build(*pick));
  };
  const auto needs_other_build = [](const Finding& finding) { return finding.id != FindingId::numpy_mismatch; };
  Strings at_fault;
  for (const Finding& finding : judged.findings) {
    if (finding.severity == Severity::error && is_curable(finding) && needs_other_build(finding))
      add_once(at_fault, finding.owner());
  }
  std::map<Strings, Remedies> known;
  Strings shown;
  const auto edits_for = [&](const Strings& owners) {
    const auto [entry, is_new] = known.try_emplace(owners);
    if (is_new) entry->second = adviser.edits_for(owners);
    if (entry->second.empty()) return Remedies();
    const std::string words = edit_words(std::get<Remedy::Edit>(entry->second.front().action)).str();
    if (has(shown, words)) return Remedies{manual(say::project::same_edit())};
    Remedies edits = entry->second;
    std::get<Remedy::Edit>(edits.front().action).is_instead = !shown.empty() && !at_fault.empty();
    shown.push_back(words);
    return edits;
  };
  for (Finding& finding : report.findings) {
    const bool has_edit = is_about_releases(finding, judged) && !finding.owner().empty();
    // Of the other remedies, only a newer driver still applies to what is not installed.
    std::erase_if(finding.remedies, [&](const Remedy& remedy) {
      return std::holds_alternative<Remedy::Goal>(remedy.action) ||
             (finding.id == FindingId::gpu_arch_unsupported && std::holds_alternative<Remedy::Manual>(remedy.action)) ||
             (has_edit && (finding.id != FindingId::driver_too_old || &remedy != finding.remedies.data()));
    });
    if (!has_edit) continue;
    Remedies edits;
    if (is_curable(finding)) {
      Strings owners = at_fault;
      if (needs_other_build(finding)) add_once(owners, finding.owner());
      edits = edits_for(owners);
      if (edits.empty()) edits = edits_for(needs_other_build(finding) ? Strings{finding.owner()} : Strings());
    }
    // A CPU build beside a framework that works is often meant, and is no reason to move that framework.
    if (finding.id == FindingId::cpu_only_build && finding.severity != Severity::error && at_fault.empty() &&
        !adviser.changes_only(edits, finding.owner())) {
      finding.remedies.push_back(manual(say::project::only_if_wanted()));
    } else if (edits.empty()) {
      finding.remedies.push_back(manual(adviser.why_no_edit(finding.owner())));
    } else {
      add_alternatives(finding.remedies, edits);
    }
  }
}

}  // namespace gpuprep
