#pragma once

#include "loading/installation.h"
#include "loading/loading.h"
#include "model/facts.h"

namespace gpuprep {

/// Replays a package of which no data says what it loads, by trying each of its files that no other links.
void replay_roots(Observed& package, const Installation& installation, Loading& loading);

/// Adds to a package's `binaries` those of its files that a load has come to.
void note_used_binaries(Observed& package, const Loaded& loaded, const Filesystem& files);

}  // namespace gpuprep
