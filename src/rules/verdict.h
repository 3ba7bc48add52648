#pragma once

#include "model/assessment.h"
#include "model/report.h"

namespace gpuprep {

/// What a verdict depends on, beside what the rules say.
struct Situation {
  /// What the component's runtime lists. There is none where the cards are not judged.
  std::optional<std::vector<Uuid>> devices{};
  std::optional<int> stated_count{};   ///< See `VendorBackend::stated_count`.
  std::optional<bool> has_cpu_path{};  ///< Whether it goes on without a GPU, if that is known.
  std::set<Point> unjudged{};          ///< The points that the user has left out of the question.
  const Outcome* parent = nullptr;     ///< That of the framework that it loads into.
};

/// The one place that gives verdicts. The effect at the earliest step decides. With none, the verdict is `gpu` only if
/// there is evidence on every point that is judged.
Outcome fold(const Assessment& assessment, const Situation& situation);

}  // namespace gpuprep
