// Source: sbatch(1) of Slurm 22.05 to 25.05.
#include "scripts/slurm_directives.h"

#include "python/launcher_options.h"

namespace gpuprep {
namespace {

/// Only the options that are read here need to be listed, since each directive is read on past an unknown value.
constexpr OptionSyntax sbatch_syntax{
    "GDNAJpqtnocewCadmx", "gres gpus gpus-per-node gpus-per-task gpus-per-socket tres-per-task chdir export nodes"};

void add_sbatch_options(const Strings& given, LauncherOptions& options) {
  for (options.end = 0; options.end < given.size(); ++options.end) read_options(given, sbatch_syntax, options);
}

/// The count at the end of "gpu", "gpu:2", "gres/gpu:a100:2" or "a100:2".
int gpu_count_in(const std::string& request) { return parse_integer<int>(split(request, ":=").back()).value_or(1); }

/// The GPUs in a list of generic resources. A share of one counts as one.
int gpus_among(const std::string& resources) {
  int64_t count = 0;
  for (const std::string& entry : words(lower(resources), ",")) {
    const std::string name = split(replace_all(replace_all(entry, "gres/", ""), "gres:", ""), ":=").front();
    // Sites name their own resources, such as "gpu_mem", "dcgm" or "nvme", and only the first kind implies a GPU.
    if (name == "gpu") count += gpu_count_in(entry);
    if (name == "mps" || name == "shard" || (name != "gpu" && contains(name, "gpu")))
      count = std::max<int64_t>(count, 1);
  }
  return static_cast<int>(std::clamp<int64_t>(count, 0, INT32_MAX));
}

bool asks_for_zero_gpus(const Strings& directive) {
  LauncherOptions options;
  add_sbatch_options(directive, options);
  const auto gres = options.value("--gres --tres-per-task");
  const auto gpus = options.value("-G --gpus --gpus-per-node --gpus-per-task --gpus-per-socket");
  return (gres && contains(lower(*gres), "gpu") && gpus_among(*gres) == 0) || (gpus && gpu_count_in(*gpus) == 0);
}

void read_gpu_request(const LauncherOptions& options, JobRequest& request) {
  std::optional<int> per_node;
  if (const auto gres = options.value("--gres")) per_node = gpus_among(*gres);
  if (const auto gpus = options.value("--gpus-per-node")) per_node = gpu_count_in(*gpus);
  const auto in_all = options.value("-G --gpus");
  if (in_all && per_node.value_or(0) == 0 && options.value("-N --nodes").value_or("1") == "1")
    per_node = gpu_count_in(*in_all);
  const auto per_task = options.value("--gpus-per-task --gpus-per-socket");
  // An exclusive job gets all the generic resources of its nodes.
  const bool is_exclusive = options.find("--exclusive") != nullptr && !options.value("--exclusive");
  request.asks_for_gpu = per_node > 0 || is_exclusive || (in_all && gpu_count_in(*in_all) > 0) ||
                         (per_task && gpu_count_in(*per_task) > 0) ||
                         gpus_among(options.value("--tres-per-task").value_or("")) > 0;
  if (per_node > 0 && !is_exclusive) request.gpus_per_node = per_node;
}

}  // namespace

std::optional<SbatchSettings> read_sbatch_settings(const std::string& script, const std::string& file,
                                                   const std::optional<Strings>& options,
                                                   const Environment& environment) {
  SbatchSettings settings{{{file}}};
  LauncherOptions given;
  int number = 0;
  int first_command_line = 0;
  for (const std::string& line : split(script, "\n")) {
    ++number;
    // sbatch stops at the first command.
    if (first_command_line == 0 && !trim(line).empty() && !trim(line).starts_with('#')) first_command_line = number;
    if (!line.starts_with("#SBATCH")) continue;
    const Strings directive =
        first_command_line == 0 ? words(line.substr(7, line.find('#', 1) - 7), " \t\r\"'") : Strings();
    // A job is named by its first directive, unless a later one asks for zero GPUs.
    if (settings.request.where.line == 0 || asks_for_zero_gpus(directive)) settings.request.where.line = number;
    settings.request.first_command_line = first_command_line;
    add_sbatch_options(directive, given);
  }
  if (settings.request.where.line == 0 && !options) return std::nullopt;
  for (const auto& [variable, option] : {std::pair{"SBATCH_GRES", "--gres"},
                                         {"SBATCH_GPUS", "--gpus"},
                                         {"SBATCH_GPUS_PER_NODE", "--gpus-per-node"},
                                         {"SBATCH_GPUS_PER_TASK", "--gpus-per-task"},
                                         {"SBATCH_EXPORT", "--export"}}) {
    if (const auto value = environment.get(variable)) given.given.push_back({option, value});
  }
  add_sbatch_options(options.value_or(Strings()), given);
  read_gpu_request(given, settings.request);
  settings.directory = given.value("-D --chdir");
  const Strings exported = words(given.value("--export").value_or("ALL"), ",");
  settings.exports_variables =
      std::any_of(exported.begin(), exported.end(), [](const std::string& one) { return lower(one) == "all"; });
  Strings assignments = exported;
  std::erase_if(assignments, [](const std::string& one) { return !contains(one, "="); });
  settings.variables = Environment(assignments);
  return settings;
}

}  // namespace gpuprep
