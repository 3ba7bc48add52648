#include "engine/injected_driver.h"

#include "loader/model.h"
#include "rules/container.h"

namespace gpuprep {
namespace {

std::optional<BakedDriver> baked_driver(const std::optional<LibraryFile>& file, const FoundBy& found_by,
                                        const Context& inside) {
  // The host's goes into a system directory, and takes the place of any that is there.
  if (!file || found_by.is_system()) return std::nullopt;
  BakedDriver driver{inside.files->real_path(file->path), found_by};
  const ObjectFile object(*inside.files, driver.path, inside.platform);
  if (!object.fits()) return std::nullopt;
  const std::string_view note = object.elf->section(".note.cuda.fwd_compatibility");
  for (const std::string& word : words(text_after(note, "\"Driver\"", "]").value_or(""), ":[, \n")) {
    if (const auto branch = parse_integer<int>(word)) driver.served_branches.push_back(*branch);
  }
  return driver;
}

void lose_driver(Observed& one) {
  const Library* driver = one.library("libcuda");
  const bool raises = one.quirks.raises_without_gpu || one.settings.requires_gpu;
  one.verdict = raises || (driver != nullptr && driver->need == Need::start) ? Verdict::fails : Verdict::cpu;
  one.gpu_count = 0;
}

std::vector<HostLibraryNeed> glibc_needs(const Strings& paths, ObjectCache& cache) {
  std::vector<HostLibraryNeed> needs;
  for (const std::string& path : paths) {
    if (!cache.file(path).fits()) continue;
    HostLibraryNeed& need = needs.emplace_back(HostLibraryNeed{path});
    for (const VersionNeed& version : cache.file(path).elf->version_needs) {
      if (version.name.starts_with("GLIBC_") && !version.weak)
        need.glibc = std::max(need.glibc, Version::parse(version.name.substr(6)));
    }
  }
  return needs;
}

}  // namespace

void use_compatible_driver(SavedReport& node, const Context& inside, const CardData& cards) {
  ObjectCache cache(*inside.files, inside.platform);
  const Lookup found = LoaderModel(cache, {"", inside.environment.text("LD_LIBRARY_PATH"), ""})
                           .open(std::string(driver_soname))
                           .lookups.front();
  const auto driver = found.path.empty() ? std::nullopt : baked_driver(LibraryFile{found.path}, found.found_by, inside);
  if (driver && driver->version() && !baked_driver_finding(*driver, node.host, cards))
    node.host.cuda.version = cards.cuda_of(*driver->version());
}

void add_baked_drivers(Report& report, const Context& inside, const CardData& cards) {
  for (Observed* one : report.all()) {
    const Library* library = one->library("libcuda");
    const auto driver = library != nullptr ? baked_driver(library->file, library->found_by, inside) : std::nullopt;
    const auto finding = driver ? baked_driver_finding(*driver, report.host, cards) : std::nullopt;
    const bool follows =
        one->parent && report.parent_of(*one) != nullptr && report.parent_of(*one)->verdict != Verdict::gpu;
    const auto same = [&](const Finding& other) { return other.id == finding->id; };
    if (finding && std::none_of(report.findings.begin(), report.findings.end(), same))
      report.findings.insert(report.findings.begin(), *finding);
    if ((!finding && !follows) || one->verdict != Verdict::gpu) continue;
    lose_driver(*one);
  }
}

void add_glibc_faults(Report& report, const Platform& inside, bool is_sif, const Context& host, const CardData& cards) {
  if (!inside.glibc || report.host.cuda.probe.path.empty()) return;
  ObjectCache cache(*host.files, host.platform);
  Strings others{report.host.nvml.path};
  for (const std::string& soname : is_sif ? cards.bound_libraries : Strings())
    append(others, cache.cached(system_ld_cache, soname));
  const auto fatal = old_glibc_finding(glibc_needs({report.host.cuda.probe.path}, cache), *inside.glibc, true);
  const auto finding = fatal ? fatal : old_glibc_finding(glibc_needs(others, cache), *inside.glibc, false);
  if (finding) report.findings.insert(report.findings.begin(), *finding);
  for (Observed* one : report.all()) {
    if (fatal && one->verdict == Verdict::gpu && one->kind == BuildKind::cuda) lose_driver(*one);
  }
}

}  // namespace gpuprep
