#pragma once

#include "knowledge/knowledge.h"
#include "model/report.h"
#include "packages/hooks/hooks.h"

// Facts that are written out as values, for the tests of the rules and of the search for repairs. No file is read.
namespace gpuprep {

inline std::shared_ptr<const Knowledge> built_in_knowledge() {
  static const auto knowledge = Knowledge::read({}, hook_names()).value();
  return knowledge;
}

inline std::vector<Architecture> architectures_named(const std::string& names) {
  std::vector<Architecture> architectures;
  for (const std::string& name : words(names)) architectures.push_back(Architecture::parse(name).value());
  return architectures;
}

inline Library found_library(const std::string& soname, Need need, const Version& version) {
  return {Soname(soname), need, LibraryState::found,
          LibraryFile{"/env/" + soname, Soname(soname), version, Version{12}}};
}

/// A framework of that name, built for CUDA 12.5, whose libraries all load.
inline Observed sample_framework(const std::string& name, const std::string& version) {
  Observed framework;
  framework.data = built_in_knowledge()->framework(name);
  framework.name = name;
  framework.title = framework.data->title;
  framework.version = version;
  framework.path = "/env/" + name;
  framework.kind = BuildKind::cuda;
  framework.code = {Version{12, 5}, std::nullopt, architectures_named("sm_70 sm_80 compute_90")};
  for (const auto& set : rows_for(framework, framework.data->rows().quirks)) set(framework.quirks);
  framework.loads.version_rules = {{"libcudnn", Version{9, 3}, Need::feature}};
  framework.replayed = true;
  framework.libraries = {found_library("libcudart.so.12", Need::gpu, {12, 5}),
                         found_library("libcudnn.so.9", Need::gpu, {9, 3})};
  return framework;
}

/// A package with kernels that loads into `parent`, and of which there is no data.
inline Observed sample_extension(const Observed& parent) {
  static const auto contents =
      std::make_shared<const Contents>(Contents{.record = "", .site = "/env", .binaries = {{"/env/ext/_ops.so"}}});
  Observed package;
  package.data = &built_in_knowledge()->undescribed;
  package.name = package.title = "ext";
  package.path = "/env/ext";
  package.role = Role::package;
  package.parent = parent.as_parent();
  package.kind = BuildKind::cuda;
  package.code = parent.code;
  package.contents = contents;
  package.replayed = true;
  package.binaries = {contents->binaries.data()};
  return package;
}

/// A sound TensorFlow, on two A100s under a driver for CUDA 12.8.
inline Facts sample_facts() {
  Facts facts;
  facts.knowledge = built_in_knowledge();
  facts.python = std::make_shared<const Python>();
  facts.host.system.device_nodes = true;
  facts.host.cuda.probe.state = ProbeState::ready;
  facts.host.cuda.version = Version{12, 8};
  for (const int number : {0, 1})
    facts.host.cuda.devices.push_back(
        {DeviceOrdinal{number}, {formatted("GPU-{}", number)}, "A100", "", Version{8, 0}, 108, {}});
  facts.frameworks = {sample_framework("tensorflow", "2.19.1")};
  return facts;
}

}  // namespace gpuprep
