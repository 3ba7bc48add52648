#pragma once

#include "report/json.h"
#include "report/terminal.h"
#include "sharing/holders.h"

namespace gpuprep {

/// What `gpuprep list` prints: a table of devices, and tables of their processes, holders and waiters.
std::string render_listing(const Machine& host, const Holders& users, const Style& style, bool verbose);
Json listing_json(const Machine& host, const Holders& users);

/// Why the driver lists no GPU although it is there; nothing where it answered, or the host has none.
std::optional<std::string> listing_failure(const Machine& host);

}  // namespace gpuprep
