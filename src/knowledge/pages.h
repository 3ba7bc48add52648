#pragma once

#include <string_view>
#include <vector>

#include "model/finding.h"

namespace gpuprep {

/// What is said of a finding in general, whichever machine or log it is found in.
struct Page {
  FindingId id;
  std::string_view headline;            ///< Lower case, no full stop, no advice.
  std::string_view explanation;         ///< Sentences.
  std::vector<std::string_view> steps;  ///< What to do, the best first. What is to be pasted stands in backticks.
};

const Page& page_of(FindingId id);

}  // namespace gpuprep
