#pragma once

#include "base/result.h"

namespace gpuprep {

/// Text as editors and shells save it: UTF-8, or with a byte-order mark UTF-16, as from PowerShell. Fails with
/// `EILSEQ`.
Result<std::string> as_utf8(const std::string& bytes);

}  // namespace gpuprep
