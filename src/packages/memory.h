#pragma once

#include "model/component.h"
#include "model/plan.h"

namespace gpuprep {

/// How a program is to use GPU memory.
struct MemoryPolicy {
  bool growth = true;
  std::vector<GivenDevice> devices;

  /// The smallest share of any device, if there is a limit.
  std::optional<uint64_t> share_bytes() const;
  /// The same as a part of that device's total, rounded down to four places.
  std::optional<std::string> fraction() const;
};

struct MemorySettings {
  VariableChanges changes;
  bool enforced = false;  ///< The changes hold the framework to its share.
};

MemorySettings memory_settings(const Component& component, const MemoryPolicy& policy, const Environment& environment);

}  // namespace gpuprep
