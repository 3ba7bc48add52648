#include "knowledge/packages.h"

namespace gpuprep {
namespace {

std::optional<Architecture> read_architecture(Row& row, std::string_view key, const std::string& name) {
  auto architecture = Architecture::parse(name);
  if (!architecture) row.reject(key, "it is not one such as sm_80 or compute_90");
  return architecture;
}

/// `usual` is the vendor of a row that names none.
Condition read_condition(Row& row, std::optional<Vendor> usual = Vendor::nvidia) {
  Condition condition;
  condition.vendor = usual;
  row.table("when", [&](Row& when) {
    condition.version = read_range(when, "version");
    condition.cuda = read_range(when, "cuda");
    condition.rocm = read_range(when, "rocm");
    condition.distribution = when.optional_text("distribution");
    condition.cpu_build = when.optional_flag("cpu_build");
    condition.wheel = when.optional_flag("wheel");
    if (const auto card = when.optional_text("architecture"))
      condition.architecture = read_architecture(when, "architecture", *card);
    if (when.optional_text("vendor")) condition.vendor = when.choice<Vendor>("vendor", {"nvidia", "amd"});
  });
  return condition;
}

void check_stem(Row& row, std::string_view key, const std::string& stem, const NvidiaData& nvidia) {
  if (!nvidia.libraries.contains(stem)) row.reject(key, formatted("no [[library]] row under vendors/ has `{}`", stem));
}

void read_load(Row& row, PackageRows& rows, const NvidiaData& nvidia, const Strings& usual_callers) {
  const Strings libraries = row.texts("libraries");
  const auto caller = row.optional_text("caller");
  Load load;
  load.file = row.text_or("file", "");
  load.hook = row.flag("hook");
  load.need = read_need(row, "need", Need::gpu);
  const Condition when = load.need == Need::start ? read_condition(row, std::nullopt) : read_condition(row);
  load.callers = caller ? Strings{*caller} : load.file.empty() ? usual_callers : Strings();
  load.function = row.text_or("function", "");
  load.global = row.flag("global");
  load.if_present = row.flag("if_present");
  load.unless_linked = row.flag("unless_linked");
  load.with_gpu = row.flag("with_gpu");
  load.checked = row.flag("checked");
  load.stops = row.flag("stops");
  load.finds_wheels = row.flag("finds_wheels");
  if (int{!load.file.empty()} + int{!libraries.empty()} + int{load.hook} != 1) {
    row.reject("load", "give exactly one of `file`, `libraries` and `hook`");
  }
  if (libraries.empty()) rows.loads.push_back({when, load});
  for (const std::string& library : libraries) {
    if (Soname(library).stem() == library) check_stem(row, "libraries", library, nvidia);
    load.library = library;
    rows.loads.push_back({when, load});
  }
}

void read_limit(Row& row, PackageRows& rows, const NvidiaData& nvidia) {
  const VersionLimit limit{{row.text("library"), row.version("least").value_or(Version{0}),
                            read_need(row, "lost", Need::gpu), row.version("refused"), row.version("beside_cublas")},
                           row.flag("from_pin"),
                           row.flag("fallback"),
                           row.flag("checked")};
  check_stem(row, "library", limit.rule.stem, nvidia);
  rows.limits.push_back({read_condition(row), limit});
}

void read_quirks(Row& row, PackageRows& rows) {
  const Condition when = read_condition(row, std::nullopt);
  const auto set = [&](auto member, const auto& value) {
    if (value) rows.quirks.push_back({when, [member, value](Quirks& quirks) { quirks.*member = *value; }});
  };
  const auto set_in = [&](auto group, auto member, const auto& value) {
    if (value) rows.quirks.push_back({when, [=](Quirks& quirks) { quirks.*group.*member = *value; }});
  };
  set_in(&Quirks::cards, &CardQuirks::least_capability, row.version("least_capability"));
  set_in(&Quirks::cards, &CardQuirks::most_capability, row.version("most_capability"));
  set_in(&Quirks::ptxas, &PtxasQuirks::least, row.version("least_ptxas"));
  set_in(&Quirks::ptxas, &PtxasQuirks::unfit_wheel, row.optional_text("unfit_compiler_wheel"));
  set_in(&Quirks::ptxas, &PtxasQuirks::first_unfit, row.version("first_unfit_compiler"));
  set_in(&Quirks::ptxas, &PtxasQuirks::prefers_path, row.optional_flag("prefers_ptxas_on_path"));
  set(&Quirks::raises_without_gpu, row.optional_flag("raises_without_gpu"));
  set_in(&Quirks::cards, &CardQuirks::least_multiprocessors, row.integer("least_multiprocessors"));
  set_in(&Quirks::cards, &CardQuirks::multiprocessors_variable, row.optional_text("multiprocessors_variable"));
  set_in(&Quirks::ptxas, &PtxasQuirks::directory_variable, row.optional_text("xla_data_variable"));
  set(&Quirks::takes_newer_compiler, row.optional_text("takes_newer_compiler"));
  set(&Quirks::imports, row.optional_text("imports"));
  set(&Quirks::tries_once, row.optional_text("tries_once"));
  set(&Quirks::lists_with_old_driver, row.optional_flag("lists_with_old_driver"));
  set(&Quirks::raises_with_old_driver, row.optional_flag("raises_with_old_driver"));
  set(&Quirks::lists_with_cudnn, row.optional_flag("lists_with_cudnn"));
  set(&Quirks::counts_by_nvml, row.optional_flag("counts_by_nvml"));
  set(&Quirks::needs_device_node, row.optional_flag("needs_device_node"));
  set(&Quirks::compiles_for_card, row.optional_flag("compiles_for_card"));
  set_in(&Quirks::ptxas, &PtxasQuirks::is_optional, row.optional_flag("compiles_without_ptxas"));
  set_in(&Quirks::ptxas, &PtxasQuirks::falls_back_to_driver, row.optional_flag("falls_back_to_driver"));
  set_in(&Quirks::ptxas, &PtxasQuirks::may_be_old, row.optional_flag("survives_old_ptxas"));
  if (const Strings targets = row.texts("gfx_targets"); !targets.empty())
    set_in(&Quirks::cards, &CardQuirks::gfx_targets, std::optional(targets));
  set(&Quirks::cpu_path, row.optional_flag("cpu_path"));
  set(&Quirks::noisy, row.optional_flag("noisy"));
  set(&Quirks::misses_own_wheels, row.optional_flag("misses_own_wheels"));
  set(&Quirks::uses_shared_memory, row.optional_flag("uses_shared_memory"));
  set(&Quirks::first_unfit_numpy, row.version("first_unfit_numpy"));
  if (row.optional_text("lost_to_numpy_2"))
    set(&Quirks::lost_to_numpy_2, std::optional(read_need(row, "lost_to_numpy_2", Need::start)));
  if (row.optional_text("same_cuda"))
    set(&Quirks::same_cuda_parts, std::optional(row.choice<int>("same_cuda", {"any", "major", "minor"})));
  if (row.optional_text("uuids"))
    set(&Quirks::uuids, std::optional(row.choice<UuidSupport>("uuids", {"any", "whole", "none"})));
}

/// The names go into shell commands.
std::map<std::string, std::string> read_variables(Row& row, std::string_view key) {
  auto variables = row.text_table(key);
  for (const auto& [name, value] : variables) {
    if (name.empty() || lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
      row.reject(key, formatted("`{}` is not the name of an environment variable", name));
    }
  }
  return variables;
}

void read_package_rows(Row& file, PackageRows& rows, const NvidiaData& nvidia, const Strings& callers) {
  file.each("quirks", [&](Row& row) { read_quirks(row, rows); });
  file.each("load", [&](Row& row) { read_load(row, rows, nvidia, callers); });
  file.each("limit", [&](Row& row) { read_limit(row, rows, nvidia); });
  file.each("architecture", [&](Row& row) {
    const auto architecture = read_architecture(row, "name", row.text("name"));
    rows.architectures.push_back({read_condition(row), architecture.value_or(Architecture())});
  });
  file.each("xla_root", [&](Row& row) {
    const Condition when = read_condition(row);
    for (const std::string& path : row.texts("paths")) rows.xla_roots.push_back({when, path});
  });
  file.each("reported", [&](Row& row) {
    rows.reported.push_back(
        {read_condition(row), {read_range(row, "capability"), row.text("text"), row.text("source")}});
  });
  file.each("compiler", [&](Row& row) {
    rows.compilers.push_back(
        {read_condition(row),
         {row.choice<CompilerKind>("kind", {"c", "nvcc", "ptxas"}), read_need(row, "need", Need::feature),
          row.text_or("variable", ""), row.texts("programs"), row.flag("python_header")}});
  });
  file.each("exposes", [&](Row& row) {
    rows.exposures.push_back({read_condition(row, std::nullopt),
                              {row.text("file"), row.text_or("if_file", ""), row.text("symbol"), row.text("title")}});
  });
}

}  // namespace

bool Condition::holds_for(const Component& component) const {
  const Version newest{INT32_MAX};
  const bool is_cpu = component.kind == BuildKind::cpu;
  const auto runs_it = [&](const Version& card) { return architecture->runs_on(card); };
  if (architecture && std::none_of(component.loads.cards.begin(), component.loads.cards.end(), runs_it)) return false;
  if (vendor && vendor != component.vendor().value_or(Vendor::nvidia)) return false;
  return rocm.contains(component.code.rocm.value_or(newest)) &&
         version.contains(component.release().value_or(newest)) &&
         cuda.contains(component.code.cuda.value_or(newest)) &&
         distribution.value_or(component.origin.distribution) == component.origin.distribution &&
         cpu_build.value_or(is_cpu) == is_cpu && wheel != component.origin.conda;
}

bool PackageRows::depend_on_cards() const {
  const auto names_cards = [](const auto& rows) {
    return std::any_of(rows.begin(), rows.end(), [](const auto& row) { return row.when.architecture.has_value(); });
  };
  return !compilers.empty() || names_cards(loads) || names_cards(limits) || names_cards(reported) ||
         names_cards(exposures);
}

std::vector<Load> loads_of(const Component& component) {
  std::vector<Load> loads;
  for (const auto& [when, load] : component.data->rows().loads) {
    if (!when.holds_for(component)) continue;
    loads.push_back(load);
    if (!component.release() && !when.version.contains(Version{0})) loads.back().if_present = true;
  }
  return loads;
}

bool checks_libraries(const Component& component, const Environment& environment) {
  const std::string& setting = component.data->variables.skip_checks;
  const std::string value = environment.text(setting.substr(0, setting.find('=')));
  const auto only_value = text_after(setting, "=");
  return component.loads.has_checks && (only_value ? value != *only_value : value.empty());
}

PackageData read_package(Row& file, const NvidiaData& nvidia, const Strings& hook_names) {
  PackageData data;
  data.is_framework = file.optional_text("name").has_value();
  data.distributions = file.texts("distributions");
  if (data.is_framework) {
    data.name = file.text("name");
    data.module = file.text("module");
    data.extensions.libraries = file.texts("extension_libraries");
    data.extensions.symbols = file.texts("extension_symbols");
    data.extensions.version_tags = file.texts("extension_version_tags");
    data.extensions.optional = file.texts("optional_parts");
    data.extensions.build_variables = read_variables(file, "extension_build_variables");
  } else {
    if (data.distributions.empty())
      file.reject("distributions", "it is required, unless `name` makes this a framework");
    data.name = data.distributions.empty() ? "" : data.distributions.front();
    data.module = file.text_or("module", "");
    data.package.parent = file.text_or("parent", "");
    data.package.cuda_of = file.text_or("cuda_of", "");
    data.package.needs = file.texts("needs");
    data.package.build_requirements = file.texts("build_requirements");
    data.package.standalone = file.flag("standalone");
    data.package.has_kernels = file.flag("has_kernels");
    data.package.may_lack_kernels = file.flag("kernels_are_optional");
  }
  data.title = file.text_or("title", data.is_framework ? data.name : "");
  file.text("source");
  if (data.module.find_first_of("./ ") != std::string::npos) file.reject("module", "it must be a top-level module");
  data.aliases = file.texts("aliases");
  if (file.optional_text("tested")) data.tested.cuda = read_range(file, "tested");
  if (file.optional_text("tested_rocm")) data.tested.rocm = read_range(file, "tested_rocm");
  data.order = file.integer("order").value_or(INT32_MAX);
  data.hooks = file.text_or("hooks", "");
  if (!data.hooks.empty() && !has(hook_names, data.hooks)) {
    file.reject("hooks", formatted("`{}` is not one of {}", data.hooks, join(hook_names, ", ")));
  }
  if (data.distributions.empty()) data.distributions = {replace_all(lower(data.module), "_", "-")};
  data.conda_gpu_build = file.text_or("conda_gpu_build", "");
  data.parts = file.texts("parts");
  data.libraries.own = file.texts("own_libraries");
  data.libraries.native = file.texts("native_libraries");
  data.libraries.core = file.text_or("core_library", "");
  data.libraries.preloads = file.texts("preloads");
  for (const std::string& stem : data.libraries.preloads) check_stem(file, "preloads", stem, nvidia);
  data.variables.reported = file.texts("variables");
  data.variables.skip_checks = file.text_or("skip_checks_variable", "");
  data.variables.growth = read_variables(file, "growth_variables");
  data.variables.cpu = read_variables(file, "cpu_variables");
  data.variables.rank_devices = file.text_or("rank_devices_variable", "");
  file.table("front_end", [&](Row& row) {
    data.front_end = {row.text("module"), row.text("variable"), row.text("settings"), row.text("key")};
  });
  data.hiding_function = file.text_or("hiding_function", "");
  data.xla_note = file.text_or("xla_note", "");
  data.trial = file.text_or("trial", "");
  data.libraries.callers = file.texts("callers");
  read_package_rows(file, data.known_rows, nvidia, data.libraries.callers);
  return data;
}

}  // namespace gpuprep
