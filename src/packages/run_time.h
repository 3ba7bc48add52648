#pragma once

#include "loading/installation.h"
#include "model/facts.h"
#include "vendors/backend.h"

// What a GPU package meets in its process, apart from the libraries that it loads.
namespace gpuprep {

/// The compilers that its data says it starts, as it would find them.
std::vector<Compiler> find_compilers(const Component& package, const Installation& installation,
                                     VendorObserver& observer);

/// The frameworks whose import leaves symbols in the global scope that the package's binaries define too.
std::vector<SymbolClash> find_symbol_clashes(const Observed& package, const std::vector<Component>& frameworks,
                                             const Installation& installation);

/// A C++ interface can change its layouts and keep its symbols. So the assertions that a package's binaries took from
/// its parent's headers are looked for there. Returns one that is not at its line, if most are not.
std::string find_moved_assertion(const Observed& package, const Component& parent, const Filesystem& files);

}  // namespace gpuprep
