// The inverse of `host_json`.
#include <stdexcept>

#include "compare/report_summary.h"
#include "report/doctor.h"
#include "report/json_splitter.h"

namespace gpuprep {
namespace {

/// Throws if the field is there and of another type.
template <typename T>
std::optional<T> stored(const nlohmann::json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) return std::nullopt;
  // The library would cast a fraction, or a number too long for an integer, whatever its size.
  if (found->is_number_float()) throw std::range_error(name);
  return found->get<T>();
}

std::string stored_text(const nlohmann::json& object, const char* name) {
  return stored<std::string>(object, name).value_or("");
}

void restore_gpu(const nlohmann::json& saved, Machine& host) {
  Gpu& gpu = host.gpus.emplace_back();
  gpu.index = NvmlIndex{stored<int>(saved, "index").value()};
  gpu.uuid = {stored_text(saved, "uuid")};
  gpu.name = stored_text(saved, "name");
  gpu.pci_bus_id = stored_text(saved, "pci_bus_id");
  gpu.capability = Version::parse(stored_text(saved, "compute_capability"));
  gpu.memory_total_bytes = stored<uint64_t>(saved, "memory_total_bytes");
  gpu.mig_enabled = stored<bool>(saved, "mig_enabled");
  // Free memory and other processes were of that moment. The prohibited mode lasts.
  if (stored_text(saved, "compute_mode") == "prohibited") gpu.compute_mode = ComputeMode::prohibited;
  const auto show = [&](const nlohmann::json& device) {
    if (const auto ordinal = stored<int>(device, "cuda_index")) {
      host.cuda.devices.push_back({CudaOrdinal{*ordinal},
                                   {stored_text(device, "uuid")},
                                   gpu.name,
                                   gpu.pci_bus_id,
                                   gpu.capability,
                                   stored<int>(device, "multiprocessors"),
                                   stored<uint64_t>(device, "memory_total_bytes")});
    }
  };
  show(saved);
  for (const nlohmann::json& instance : saved.value("mig_instances", nlohmann::json::array())) {
    gpu.mig_instances.push_back({{stored_text(instance, "uuid")}, stored_text(instance, "name"), {}, {}, {}, {}});
    show(instance);
  }
}

Result<Report> restore_report(const nlohmann::json& saved) {
  Report report;
  Machine& host = report.host;
  const nlohmann::json& source = saved.at("host");
  const auto state = probe_state_named(stored_text(source, "driver_state"));
  if (!state || state == ProbeState::unasked) {
    return fail("was saved without asking the driver; save one on the node with plain `gpuprep doctor --json`");
  }
  host.name = stored_text(source, "name");
  host.driver_version = stored<std::string>(source, "driver_version");
  host.cuda.probe = {*state, stored<int>(source, "driver_error").value_or(0), stored_text(source, "driver_library"),
                     "was so when the report was saved"};
  if (state == ProbeState::absent) host.cuda.probe.detail = "the node had no libcuda.so.1";
  host.cuda.cuda_version = Version::parse(stored_text(source, "cuda_version"));
  host.system.container = stored<std::string>(source, "container");
  host.system.wsl = stored<bool>(source, "wsl").value_or(false);
  host.system.device_nodes = stored<bool>(source, "device_nodes").value_or(true);
  for (const nlohmann::json& gpu : source.at("gpus")) restore_gpu(gpu, host);
  host.nvml.state = host.gpus.empty() ? ProbeState::absent : ProbeState::ready;
  std::stable_sort(host.cuda.devices.begin(), host.cuda.devices.end(),
                   [](const auto& a, const auto& b) { return a.ordinal < b.ordinal; });
  const nlohmann::json variables = saved.value("variables", nlohmann::json::object());
  for (const auto& entry : variables.items()) report.variables.set(entry.key(), entry.value().get<std::string>());
  return report;
}

}  // namespace

Result<Report> read_saved_report(std::string_view text) {
  std::vector<Result<std::string>> documents;
  JsonSplitter splitter([&](FoundDocument found) { documents.push_back(std::move(found.text)); });
  splitter.feed(text);
  splitter.finish();
  // A launcher's own lines may stand around the report.
  const auto whole =
      std::partition(documents.begin(), documents.end(), [](const auto& one) { return one.has_value(); });
  if (documents.empty()) return fail("is empty");
  if (whole - documents.begin() > 1) return fail("holds {} reports; give one node's", whole - documents.begin());
  const auto summary =
      documents.front().and_then([](const std::string& one) { return ReportSummarizer().summary(one); });
  if (!summary) return failure_of(summary);
  try {
    return restore_report(nlohmann::json::parse(*documents.front()));
  } catch (const std::exception&) {
    return fail("is a report whose `host` or `variables` is damaged");
  }
}

}  // namespace gpuprep
