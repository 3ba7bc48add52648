#include "engine/rank_settings.h"

#include "knowledge/clusters.h"

namespace gpuprep {
namespace {

/// How many workers a command tells a spawner to start, where it gives a number.
std::optional<size_t> workers_asked(const Strings& command, const Spawner& spawner) {
  const auto is_spawner = [&](const std::string& word) { return has(spawner.names, paths::name(word)); };
  // The script's own options come after its name.
  for (auto word = std::find_if(command.begin(), command.end(), is_spawner);
       word != command.end() && !word->ends_with(".py"); ++word) {
    const Strings parts = split(*word, "=");
    if (!has(spawner.options, parts.front())) continue;
    return parse_integer<size_t>(parts.size() > 1 || word + 1 == command.end() ? parts.back() : word[1]);
  }
  return std::nullopt;
}

void warn_of_spawners(SetupResult& setup, const Strings& command) {
  const size_t gpus = setup.plan.devices.size();
  for (const Spawner& spawner : cluster_data().spawners) {
    if (const auto workers = workers_asked(command, spawner); workers > gpus) {
      setup.notices.push_back(
          formatted("warning: {} is to start {} workers, which each take the GPU of their rank, but it is given {}",
                    spawner.names.front(), *workers, counted(gpus, "GPU")));
    }
  }
}

}  // namespace

void suit_rank_packages(SetupResult& setup, const Assignment& assignment, const std::vector<Component>& components,
                        const Program& program, const Launch& launch) {
  if (setup.plan.devices.empty()) return;
  warn_of_spawners(setup, launch.program);
  const std::optional<LocalRank>& rank = assignment.rank;
  if (!rank) return;
  Strings ordinals;
  while (ordinals.size() < setup.plan.devices.size()) ordinals.push_back(std::to_string(ordinals.size()));
  for (const Component& component : components) {
    const std::string& name = component.data->variables.rank_devices;
    if (!name.empty())
      setup.plan.changes.push_back(
          {name, join(ordinals, ","), "gives " + component.title + " all of this rank's GPUs"});
  }
  // The second rank is the first that fails, and the only one to say so.
  if (rank->index != 1 || rank->launcher.empty() || !program.python) return;
  const Strings& indexers = cluster_data().indexers;
  const auto installed = std::find_if(indexers.begin(), indexers.end(), [&](const std::string& name) {
    return program.python->package(name) != nullptr;
  });
  if (installed == indexers.end()) return;
  setup.notices.push_back(
      formatted("warning: {} chooses by rank among all of a host's GPUs; if this program uses it, leave out --per-rank",
                *installed));
}

}  // namespace gpuprep
