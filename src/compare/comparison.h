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

struct PropertyDifference {
  Property::Kind kind;
  std::string name;
  std::optional<std::string> value;
  std::optional<std::string> baseline;
};

/// Reports that are alike.
struct ReportGroup {
  ReportSummary summary;  ///< This summarises the first member.
  std::vector<ReportOrigin> members;
  std::vector<PropertyDifference> differences{};  ///< These say how it differs from the first group.
};

struct UnreadLine {
  std::string source;
  size_t line = 0;
  std::string problem;
};

struct Comparison {
  std::vector<ReportGroup> groups;  ///< The largest group comes first, and a sound one wins a tie.
  std::vector<UnreadLine> unread;   ///< At most `unread_limit` are kept.
  size_t unread_count = 0;
  size_t reports = 0;
  std::optional<size_t> expected;

  static constexpr size_t unread_limit = 10000;
  size_t missing() const { return std::max(expected.value_or(0), reports) - reports; }
  /// Returns whether no report has an unknown verdict, or an error that was not ignored.
  bool sound() const;
  /// Returns whether all reports are alike and sound, every line was read, and the number of reports is the expected
  /// one.
  bool passes() const;
};

/// Groups reports as they arrive, and keeps only one summary for each group.
class Comparer {
 public:
  /// Returns false if the document is not a report.
  bool add(const std::string& source, const FoundDocument& document);
  Comparison finish(std::optional<size_t> expected);

 private:
  Comparison result_;
  std::map<std::string, size_t> group_indexes_;  ///< This maps a group's facts to its index.
};

/// Returns the text of `gpuprep compare`. Long lists are cut short unless `verbose` is set.
std::string render_comparison(const Comparison& comparison, const Style& style, bool verbose);
Json comparison_json(const Comparison& comparison);

}  // namespace gpuprep
