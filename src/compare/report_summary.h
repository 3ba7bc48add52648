#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "report/json.h"

namespace gpuprep {

/// A finding as a saved report has it. A later release may know ids that this one does not.
struct SavedFinding {
  std::string id;
  std::string severity;
  std::string framework;
  std::string message;
  bool repairable = false;
};

/// What a saved `doctor --json` says that should be the same on like nodes. UUIDs, free memory and which of the cards
/// were granted are left out.
struct ReportSummary {
  std::string host;
  /// Such as {"driver", "580.65.06"}: the host's first, then each framework's. What is unknown has no entry.
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<SavedFinding> findings;
  bool has_error = false;
  bool undecided = false;  ///< Some verdict is `unknown`.
};

/// Reads saved reports. The longer part of one, from its frameworks on, is parsed once for all the nodes that share it.
class ReportSummarizer {
 public:
  /// `text` is one JSON object, within the limits in report/json_splitter.h. An error's message follows "line N".
  Result<ReportSummary> summary(std::string_view text);

 private:
  /// The members in `text`, which runs from a key to the report's end; null if that is not what it is.
  const nlohmann::json& parsed_tail(std::string_view text);

  std::map<std::string, nlohmann::json, std::less<>> tails_;
};

}  // namespace gpuprep
