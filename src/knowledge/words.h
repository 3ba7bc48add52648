#pragma once

#include "model/phrase.h"

// The wordings in knowledge/findings.toml. `say::driver::too_old(13)` is a `Phrase`.
namespace gpuprep::say {

#define GPUPREP_WORDING(key, pattern) inline constexpr Wording<argument_count(pattern)> key{pattern};
#include "words.inc"
#undef GPUPREP_WORDING

}  // namespace gpuprep::say
