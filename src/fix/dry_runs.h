#pragma once

#include "base/result.h"
#include "model/package_change.h"

// Reads what each installer says that it would do. A change has only its `to`, and a size if the installer gives one.
// Where a distribution is named twice, the later entry counts.
namespace gpuprep {

/// The JSON of `pip install --dry-run --report`.
Result<PackageChanges> read_pip_report(std::string_view text);
/// What `uv pip install --dry-run` and `uv sync --dry-run` print.
PackageChanges read_uv_dry_run(std::string_view text);
/// What `poetry add --dry-run` prints.
PackageChanges read_poetry_dry_run(std::string_view text);
/// What `install --dry-run --json` of conda, mamba or micromamba prints.
Result<PackageChanges> read_conda_dry_run(std::string_view text);
/// What `pixi list --json` prints. That is all that the environment is to hold, whether it changes or not.
Result<PackageChanges> read_pixi_list(std::string_view text);

}  // namespace gpuprep
