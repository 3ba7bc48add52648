#include "knowledge/amd.h"

namespace gpuprep {
namespace {

void read_amd_file(Row& file, AmdData& data) {
  file.each("library", [&](Row& row) {
    data.libraries.push_back({row.texts("stems"), row.texts("opens"), row.text_or("data", ""),
                              row.texts("kernel_directories"), row.text_or("kernel_variable", "")});
    if (data.libraries.back().stems.empty()) row.reject("stems", "it is required");
  });
  file.each("search", [&](Row& row) {
    append(data.variables, row.texts("variables"));
    append(data.programs, row.texts("programs"));
    append(data.directories, row.texts("directories"));
    append(data.wheel_directories, row.texts("wheel_directories"));
  });
  file.each("override", [&](Row& row) {
    const std::string target = row.text("target");
    if (!matches("gfx[1-9]*[0-9a-f][0-9a-f]", target)) row.reject("target", "it is not one such as gfx1030");
    for (const std::string& card : row.texts("cards")) data.overrides[card] = target;
  });
  file.each("targets", [&](Row& row) {
    append(data.integrated, row.texts("integrated"));
    for (const auto& [target, cards] : row.text_table("generic")) data.generic[target] = cards;
  });
  file.each("runtime", [&](Row& row) {
    const auto up_to = row.version("up_to");
    if (!up_to) row.reject("up_to", "it is required");
    data.runtime_limits.push_back({up_to.value_or(Version{0}), row.texts("lacks"), row.integer("lacks_compression")});
  });
}

}  // namespace

Result<AmdData> AmdData::read(const KnowledgeFiles& files) {
  AmdData data;
  return read_rows(files.under(file_name), [&](Row& file) { read_amd_file(file, data); }).map([&] {
    return std::move(data);
  });
}

const RocmLibrary* AmdData::library(const Soname& soname) const {
  const std::string_view stem = soname.stem();
  const auto names_it = [&](std::string_view pattern) {
    if (pattern.ends_with('*')) return stem.starts_with(pattern.substr(0, pattern.size() - 1));
    constexpr size_t hash_bytes = 9;
    if (stem.size() != pattern.size() + hash_bytes) return stem == pattern;
    return stem[pattern.size()] == '-' && stem.starts_with(pattern) &&
           parse_integer<uint32_t>(stem.substr(pattern.size() + 1), 16).has_value();
  };
  const auto row = std::find_if(libraries.rbegin(), libraries.rend(), [&](const RocmLibrary& one) {
    return std::any_of(one.stems.begin(), one.stems.end(), names_it);
  });
  return row == libraries.rend() ? nullptr : &*row;
}

bool AmdData::is_too_old(const Version& hip, const std::string& gfx) const {
  return std::any_of(runtime_limits.begin(), runtime_limits.end(),
                     [&](const RuntimeLimit& limit) { return hip.release() <= limit.up_to && has(limit.lacks, gfx); });
}

}  // namespace gpuprep
