#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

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
struct ReportDigest {
  std::string host;
  /// Such as {"driver", "580.65.06"}: the host's first, then each framework's. What is unknown has no entry.
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<SavedFinding> findings;
  bool has_error = false;
  bool undecided = false;  ///< Some verdict is `unknown`.
};

/// `text` is one JSON object, within the limits in report/documents.h. An error's message follows "line N".
Result<ReportDigest> digest_report(std::string_view text);

}  // namespace gpuprep
