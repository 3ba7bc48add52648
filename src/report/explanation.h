#pragma once

#include "logs/explanation.h"
#include "logs/filter_rules.h"
#include "report/json.h"
#include "report/terminal.h"

namespace gpuprep {

/// The messages, the causes with their next steps, and the verdict. Unless `verbose`, unlikely causes are only named.
std::string render_explanation(const Explanation& explanation, const Style& style, bool verbose);
Json explanation_json(const Explanation& explanation);

/// A finding's page, with its advice for each program.
std::string render_page(FindingId id, const Page& page, const Style& style);
Json page_json(FindingId id, const Page& page);

/// What the filter dropped, as one line without its end.
std::string describe_dropped(const Dropped& dropped);

}  // namespace gpuprep
