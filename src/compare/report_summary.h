#pragma once

#include "model/report.h"
#include "model/saved_report.h"

namespace gpuprep {

/// A property that should be the same on identical nodes.
struct Property {
  enum class Kind { host, variable, framework, finding };

  Kind kind;
  std::string name;         ///< As the user sees it: "driver", "$CUDA_HOME".
  std::string value;        ///< Never empty.
  std::string framework{};  ///< Set if the fact can only be there when this framework is.
};

/// The part of a saved report that is compared. It leaves out UUIDs, free memory, and which of the cards were granted.
struct ReportSummary {
  explicit ReportSummary(const SavedReport& report);

  std::string host;
  std::string description;  ///< The cards, the driver and the verdicts, in a line.
  Strings frameworks;
  std::vector<Property> facts;  ///< The host's first, then each framework's.
  std::vector<SavedReport::Finding> findings;
  bool has_error = false;  ///< Some finding is an error, and was not ignored when the report was saved.
  bool undecided = false;  ///< Some verdict is `unknown`.

  bool sound() const { return !has_error && !undecided; }

 private:
  void add(Property::Kind kind, std::string name, std::string value, std::string framework = "");
  void add_host(const SavedReport& report);
  void add_framework(const SavedReport::Framework& framework);
};

}  // namespace gpuprep
