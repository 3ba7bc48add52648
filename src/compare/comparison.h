#pragma once

#include <map>

#include "compare/report_summary.h"
#include "report/json.h"
#include "report/saved_report.h"
#include "report/terminal.h"

namespace gpuprep {

struct ReportOrigin {
  std::string host;
  std::string source;
  size_t line = 0;
};

struct FactDifference {
  Fact::Kind kind;
  std::string name;
  std::optional<std::string> value;
  std::optional<std::string> baseline;
};

/// Reports that are alike.
struct ReportGroup {
  ReportSummary summary;  ///< The first one's.
  std::vector<ReportOrigin> members;
  std::vector<FactDifference> differences{};  ///< From the first group.
};

struct UnreadLine {
  std::string source;
  size_t line = 0;
  std::string problem;
};

struct Comparison {
  std::vector<ReportGroup> groups;  ///< The largest first; of equal ones, a sound one.
  std::vector<UnreadLine> unread;   ///< The first `unread_limit`.
  size_t unread_count = 0;
  size_t reports = 0;
  std::optional<size_t> expected;

  static constexpr size_t unread_limit = 10000;
  size_t missing() const { return std::max(expected.value_or(0), reports) - reports; }
  /// No report has an error or an unknown verdict.
  bool sound() const;
  /// All alike and sound, with every line read and as many reports as expected.
  bool passes() const;
};

/// Groups reports as they arrive, keeping one digest for each group.
class Comparer {
 public:
  /// False if it was not a report.
  bool add(const std::string& source, const FoundDocument& document);
  Comparison finish(std::optional<size_t> expected);

 private:
  Comparison result_;
  std::map<std::string, size_t> group_indexes_;  ///< Of the groups, by their facts.
};

/// What `gpuprep compare` prints. Long lists are cut short unless `verbose`.
std::string render_comparison(const Comparison& comparison, const Style& style, bool verbose);
Json comparison_json(const Comparison& comparison);

}  // namespace gpuprep
