#pragma once

#include "knowledge/row.h"
#include "model/soname.h"

// The rows of knowledge/vendors/amd.toml. docs/knowledge.md describes each key.
namespace gpuprep {

struct RocmLibrary {
  Strings stems;  ///< Patterns.
  Strings opens;
  std::string data;
  Strings kernel_directories;
  std::string kernel_variable;
};

struct RuntimeLimit {
  Version up_to{0};
  Strings lacks;
  std::optional<int> lacks_compression;
};

struct AmdData {
  static constexpr std::string_view file_name = "vendors/amd.toml";

  std::vector<RocmLibrary> libraries;
  Strings variables;
  Strings programs;
  Strings directories;
  Strings wheel_directories;
  std::map<std::string, std::string> overrides;  ///< For a card, the target whose code it runs too.
  Strings integrated;                            ///< Patterns.
  std::map<std::string, std::string> generic;    ///< For a generic target, the pattern of its cards.
  std::vector<RuntimeLimit> runtime_limits;

  static Result<AmdData> read(const KnowledgeFiles& files);

  /// Also recognises a copy that a wheel has bundled as "libamdhip64-0123abcd.so.6".
  const RocmLibrary* library(const Soname& soname) const;
  /// Whether this release of HIP is known to pass over such a card.
  bool is_too_old(const Version& hip, const std::string& gfx) const;
};

constexpr std::string_view hip_stem = "libamdhip64";
inline bool is_hip(const Soname& soname) { return soname.stem().starts_with(hip_stem); }

}  // namespace gpuprep
