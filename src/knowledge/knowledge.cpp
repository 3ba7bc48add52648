#include "knowledge/knowledge.h"

namespace gpuprep {

Result<std::shared_ptr<const Knowledge>> Knowledge::read(const KnowledgeFiles& files, const Strings& hook_names) {
  const auto knowledge = std::make_shared<Knowledge>();
  knowledge->native.name = "native";
  std::vector<PackageData>& packages = knowledge->packages;
  const auto add_package = [&](Row& file) {
    PackageData data = read_package(file, knowledge->nvidia, hook_names);
    std::erase_if(packages, [&](const PackageData& earlier) { return earlier.name == data.name; });
    const auto later = [&](const PackageData& other) { return other.order > data.order; };
    packages.insert(std::find_if(packages.begin(), packages.end(), later), std::move(data));
  };
  return read_rows(files.under("vendors/"), [&](Row& file) { knowledge->nvidia.read(file); })
      .and_then([&] { return read_rows(files.under("packages/"), add_package); })
      .map([&] { return std::shared_ptr<const Knowledge>(knowledge); });
}

const PackageData* Knowledge::package(std::string_view name) const {
  const auto found =
      std::find_if(packages.begin(), packages.end(), [&](const PackageData& one) { return one.name == name; });
  return found == packages.end() ? nullptr : &*found;
}

Strings Knowledge::all(std::string PackageData::*field) const {
  Strings values;
  for (const PackageData& data : packages) values.push_back(data.*field);
  return values;
}

}  // namespace gpuprep
