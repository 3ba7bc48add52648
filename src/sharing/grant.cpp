#include "sharing/grant.h"

#include "model/job_names.h"
#include "sharing/launcher.h"
#include "sharing/options.h"
#include "sharing/slurm_config.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

/// Returns the card as one device or, in MIG mode, one device for each instance.
GivenDevices devices_on(const Gpu& gpu) {
  if (gpu.mig_enabled != true) {
    return {{gpu.index, gpu.uuid, gpu.name, gpu.memory_total_bytes, gpu.memory_free_bytes, std::nullopt}};
  }
  GivenDevices devices;
  for (const MigInstance& part : gpu.mig_instances) {
    devices.push_back({gpu.index, part.uuid, part.name, part.memory_total_bytes, part.memory_free_bytes, std::nullopt});
  }
  return devices;
}

/// Whether an entry of `--devices` or of a mask stands for this device.
bool entry_names(const std::string& entry, const Gpu& gpu, const GivenDevice& device, size_t instance) {
  const Strings numbers = split(entry, ":");
  if (const auto card = parse_integer<int>(numbers.front())) {
    return GpuIndex{*card} == gpu.index &&
           (numbers.size() == 1 || (gpu.mig_enabled == true && parse_integer<size_t>(numbers.back()) == instance));
  }
  const std::string start = lower(entry);
  return start.size() > 4 && (lower(gpu.uuid.text).starts_with(start) || lower(device.uuid.text).starts_with(start));
}

GivenDevices devices_named_by(const std::string& entry, const GpuStack& stack) {
  GivenDevices named;
  for (const Gpu& gpu : stack.gpus) {
    const GivenDevices devices = devices_on(gpu);
    for (size_t i = 0; i < devices.size(); ++i) {
      if (entry_names(entry, gpu, devices[i], i)) named.push_back(devices[i]);
    }
  }
  return named;
}

const GivenDevice* device_with(const Uuid& uuid, const GivenDevices& devices) {
  const auto found = std::find_if(devices.begin(), devices.end(), [&](const auto& one) { return one.uuid == uuid; });
  return found == devices.end() ? nullptr : &*found;
}

/// Adds the devices that the mask allows, but that an old driver hides because it shows only one MIG instance.
void add_devices_hidden_by_mig_limit(GivenDevices& devices, const GpuStack& stack,
                                     const std::optional<std::string>& mask) {
  GivenDevices allowed;
  for (const Gpu& gpu : stack.gpus) {
    // A number in a mask is CUDA's, so it is sure to mean only the card that CUDA has shown for it.
    const bool by_number = mask && parse_integer<int>(split(*mask, ",").front());
    if (!mask || (by_number && gpu.index == devices.front().index)) append(allowed, devices_on(gpu));
  }
  for (const std::string& entry : words(mask.value_or(""), ",")) {
    if (!entry.starts_with("GPU-") && !entry.starts_with("MIG-")) break;
    const GivenDevices named = devices_named_by(entry, stack);
    if (named.empty() || (entry.starts_with("MIG-") && named.size() > 1)) break;
    append(allowed, named);
  }
  for (const GivenDevice& device : allowed) {
    if (device_with(device.uuid, devices) == nullptr) devices.push_back(device);
  }
}

Result<GivenDevices> resolve_entry(const std::string& entry, const GivenDevices& granted, const GpuStack& stack) {
  const GivenDevices named = devices_named_by(entry, stack);
  const std::string alternative = formatted("this process is granted {}", device_labels(granted, stack));
  if (has(stack.lost_gpus, GpuIndex{parse_integer<int>(split(entry, ":").front()).value_or(-1)}))
    return fail_as(ENODEV, "--devices: GPU {} has fallen off the bus; {}", entry, alternative);
  if (named.empty()) return fail_as(ENODEV, "--devices: there is no GPU {} here; {}", entry, alternative);
  const bool one_card = named.front().index == named.back().index;
  if (!one_card || (named.size() > 1 && lower(entry).starts_with("mig-"))) {
    return fail_as(EINVAL, "--devices: `{}` starts more than one UUID", entry);
  }
  if (has_failed(named.front(), stack))
    return fail_as(ENODEV, "--devices: GPU {} needs a reset; {}", entry, alternative);
  GivenDevices allowed;
  for (const GivenDevice& device : named) {
    if (const GivenDevice* found = device_with(device.uuid, granted)) allowed.push_back(*found);
  }
  if (allowed.empty()) return fail_as(ENODEV, "--devices: GPU {} is outside the grant; {}", entry, alternative);
  return allowed;
}

}  // namespace

GivenDevices shown_devices(const GpuStack& stack, const Environment& environment) {
  const std::string shares = environment.text(shares_variable);
  GivenDevices devices;
  for (const RuntimeDevice& shown : stack.devices) {
    const Gpu* gpu = stack.card_of(shown);
    const GivenDevices known = gpu != nullptr ? devices_on(*gpu) : GivenDevices();
    const GivenDevice* found = device_with(shown.uuid, known);
    const GpuIndex index = gpu != nullptr ? gpu->index : GpuIndex{static_cast<int>(shown.ordinal)};
    GivenDevice& device = devices.emplace_back(
        found != nullptr ? *found : GivenDevice{index, shown.uuid, shown.name, std::nullopt, {}, {}});
    if (!device.memory_total_bytes) device.memory_total_bytes = shown.memory_total_bytes;
    device.share_bytes = parse_integer<uint64_t>(text_after(shares, device.uuid.text + "=", ",").value_or(""));
  }
  return devices;
}

bool has_failed(const GivenDevice& device, const GpuStack& stack) {
  for (const RuntimeDevice& shown : stack.devices) {
    if (shown.uuid == device.uuid) return stack.has_failed(shown);
  }
  const auto is_its_card = [&](const Gpu& gpu) { return gpu.index == device.index && gpu.needs_reset; };
  return std::any_of(stack.gpus.begin(), stack.gpus.end(), is_its_card);
}

bool slurm_granted_none(const Environment& environment, const Filesystem& files) {
  const auto slurm = observe_slurm_grant(environment);
  return slurm && slurm->count == 0 && !granting_mask(environment) && slurm_manages_gpus(environment, files);
}

GivenDevices granted_devices(const GpuStack& stack, const Environment& environment) {
  const auto mask = granting_mask(environment);
  GivenDevices devices = shown_devices(stack, environment);
  if (stack.shows_one_instance()) add_devices_hidden_by_mig_limit(devices, stack, mask);
  // Slurm's own list matters if something has unset its mask, and no cgroup hides the other jobs' GPUs.
  const auto slurm = observe_slurm_grant(environment);
  if (!mask && slurm && !slurm->numbers.empty() && devices.size() > slurm->count) {
    std::erase_if(devices, [&](const GivenDevice& device) {
      return !has(slurm->numbers, static_cast<int>(device.index) - stack.first_number);
    });
  }
  std::erase_if(devices, [&](const GivenDevice& device) { return has_failed(device, stack); });
  return devices;
}

Result<GivenDevices> named_devices(const Strings& entries, const GivenDevices& granted, const GpuStack& stack) {
  GivenDevices chosen;
  for (const std::string& entry : entries) {
    const auto devices = resolve_entry(entry, granted, stack);
    if (!devices) return failure_of(devices);
    for (const GivenDevice& device : *devices) {
      if (device_with(device.uuid, chosen) != nullptr) {
        return fail_as(EINVAL, "--devices names GPU {} twice", device_label(device, stack));
      }
      chosen.push_back(device);
    }
  }
  return chosen;
}

std::string device_label(const GivenDevice& device, const GpuStack& stack) {
  std::string card = std::to_string(static_cast<int>(device.index));
  for (const Gpu& gpu : stack.gpus) {
    for (size_t i = 0; gpu.index == device.index && i < gpu.mig_instances.size(); ++i) {
      if (gpu.mig_instances[i].uuid == device.uuid) return formatted("{}:{}", card, i);
    }
  }
  return card;
}

std::string device_labels(const GivenDevices& devices, const GpuStack& stack) {
  Strings labels;
  for (const GivenDevice& device : devices) labels.push_back(device_label(device, stack));
  return labels.empty() ? "no GPU" : (labels.size() == 1 ? "GPU " : "GPUs ") + listing(labels);
}

VariableChanges share_changes(const GivenDevices& devices) {
  Strings shares;
  for (const GivenDevice& device : devices) {
    if (device.share_bytes) shares.push_back(formatted("{}={}", device.uuid.text, *device.share_bytes));
  }
  if (shares.empty()) return {};
  return {{shares_variable, join(shares, ","), "keeps a nested gpuprep to the share"}};
}

}  // namespace gpuprep
