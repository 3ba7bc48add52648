#pragma once

#include <map>

#include "knowledge/files.h"
#include "model/finding.h"

namespace gpuprep {

/// What is said of a finding in general, whichever machine or log it is found in.
struct Page {
  std::string headline;     ///< Lower case, no full stop, no advice.
  std::string explanation;  ///< Sentences.
  Strings steps;            ///< What to do, the best first. What is to be pasted stands in backticks.
};

using Pages = std::map<FindingId, Page>;

/// Reads findings.toml. Every id has a page. The error is "PATH:LINE: cause".
Result<Pages> read_pages(const KnowledgeFiles& files);

}  // namespace gpuprep
