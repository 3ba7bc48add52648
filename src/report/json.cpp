#include "report/json.h"

#include <array>

namespace gpuprep {
namespace {

constexpr std::array<std::string_view, 6> probe_state_names{"absent", "failed", "ready", "hung", "crashed", "unasked"};

Json ordinal_json(const Machine& host, const Uuid& uuid) {
  const auto ordinal = host.ordinal_of(uuid);
  return ordinal ? Json(static_cast<int>(*ordinal)) : Json();
}

Json gpu_json(const Machine& host, const Gpu& gpu) {
  constexpr std::array<std::string_view, 3> modes{"default", "exclusive", "prohibited"};
  Json json;
  json["index"] = static_cast<int>(gpu.index);
  json["cuda_index"] = ordinal_json(host, gpu.uuid);
  json["uuid"] = or_null(gpu.uuid.text);
  json["name"] = or_null(gpu.name);
  json["compute_capability"] = or_null(gpu.capability);
  json["memory_total_bytes"] = or_null(gpu.memory_total_bytes);
  json["memory_free_bytes"] = or_null(gpu.memory_free_bytes);
  json["pci_bus_id"] = or_null(gpu.pci_bus_id);
  json["multiprocessors"] = nullptr;
  for (const CudaDevice& device : host.cuda.devices) {
    if (device.uuid == gpu.uuid) json["multiprocessors"] = or_null(device.multiprocessors);
  }
  json["compute_mode"] = gpu.compute_mode ? Json(modes.at(static_cast<size_t>(*gpu.compute_mode))) : Json();
  json["mig_enabled"] = or_null(gpu.mig_enabled);
  json["mig_instances"] = Json::array();
  for (const MigInstance& instance : gpu.mig_instances) {
    Json& entry = json["mig_instances"].emplace_back();
    entry["cuda_index"] = ordinal_json(host, instance.uuid);
    entry["uuid"] = or_null(instance.uuid.text);
    entry["name"] = or_null(instance.name);
    entry["memory_total_bytes"] = or_null(instance.memory_total_bytes);
  }
  return json;
}

}  // namespace

Json or_null(const std::optional<Version>& version) { return version ? Json(version->str()) : Json(); }
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string dump(const Json& value, bool indented) {
  // ASCII only, so that no control or direction character reaches a terminal.
  return value.dump(indented ? 2 : -1, ' ', true, Json::error_handler_t::replace) + "\n";
}

Json finding_json(const Finding& finding) {
  Json json;
  json["id"] = name_of(finding.id);
  json["severity"] = name_of(finding.severity);
  json["framework"] = or_null(finding.framework);
  json["repairable"] = finding.repairable;
  json["message"] = finding.message;
  json["notes"] = finding.notes;
  json["help"] = finding.help;
  return json;
}

std::optional<ProbeState> probe_state_named(std::string_view name) {
  const auto* found = std::find(probe_state_names.begin(), probe_state_names.end(), name);
  if (found == probe_state_names.end()) return std::nullopt;
  return static_cast<ProbeState>(found - probe_state_names.begin());
}

Json host_json(const Machine& host) {
  const Probe& probe = host.cuda.probe;
  Json json;
  json["name"] = host.name;
  json["driver_version"] = or_null(host.driver_version);
  json["cuda_version"] = or_null(host.cuda.cuda_version);
  json["driver_state"] = probe_state_names.at(static_cast<size_t>(probe.state));
  json["driver_error"] = probe.state == ProbeState::failed ? Json(probe.code) : Json();
  json["driver_library"] = or_null(probe.path);
  json["container"] = or_null(host.system.container);
  json["wsl"] = host.system.wsl;
  json["device_nodes"] = host.system.device_nodes;
  json["gpus"] = Json::array();
  for (const Gpu& gpu : host.gpus) json["gpus"].push_back(gpu_json(host, gpu));
  return json;
}

}  // namespace gpuprep
