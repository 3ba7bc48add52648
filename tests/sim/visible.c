// Which devices CUDA shows, and in what order. The rules are those of the CUDA programming guide's "Environment
// variables". Where it is silent they are those seen on a real driver (see test_driver.py), and else those that PyTorch
// and nvitop imitate.
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

static long long speed(const Gpu* gpu) {
  return (gpu->cc_major * 10LL + gpu->cc_minor) * (1LL << 40) + (long long)gpu->sm_count * gpu->clock_khz;
}

static int by_bus(const void* left, const void* right) {
  const Gpu *a = ((const Device*)left)->gpu, *b = ((const Device*)right)->gpu;
  return a->pci_domain != b->pci_domain ? (int)(a->pci_domain - b->pci_domain) : (int)(a->pci_bus - b->pci_bus);
}

static int by_speed(const void* left, const void* right) {
  long long a = speed(((const Device*)left)->gpu), b = speed(((const Device*)right)->gpu);
  return a == b ? by_bus(left, right) : a > b ? -1 : 1;
}

static bool starts_with(const char* text, const char* prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

// After "GPU-" or "MIG-", neither case nor hyphens matter.
static bool starts_uuid(const char* uuid, const char* entry) {
  if (strncmp(uuid, entry, 4) != 0) return false;
  for (uuid += 4, entry += 4; *entry; ++entry) {
    if (*entry == '-') continue;
    if (*uuid == '-') ++uuid;
    if (*uuid++ != tolower((unsigned char)*entry)) return false;
  }
  return true;
}

static bool names_instance(const char* entry, const Gpu* gpu, const Instance* instance) {
  char old_form[2 * kTextSize];
  snprintf(old_form, sizeof old_form, "MIG-%s/%u/0", gpu->uuid, instance->id);
  return starts_uuid(instance->uuid, entry) || strcmp(old_form, entry) == 0;
}

// The one device that a UUID or its prefix names.
static bool match_uuid(const char* entry, const Device* all, int count, Device* match) {
  int matches = 0;
  for (int i = 0; i < count && strlen(entry) > strlen("GPU-"); ++i) {
    const Gpu* gpu = all[i].gpu;
    if (starts_uuid(gpu->uuid, entry)) ++matches, *match = (Device){.gpu = gpu};
    for (int k = 0; k < gpu->instance_count; ++k) {
      if (!names_instance(entry, gpu, &gpu->instances[k])) continue;
      ++matches, *match = (Device){.gpu = gpu, .instance = &gpu->instances[k]};
    }
  }
  return matches == 1;
}

static bool match_index(const char* entry, const Device* all, int count, Device* match) {
  char* end;
  long index = strtol(entry, &end, 10);
  if (end == entry || index < 0 || index >= count) return false;
  *match = (Device){.gpu = all[index].gpu};
  return true;
}

// The first entry fixes the form, an invalid entry cuts the list, and a duplicate gives -1.
static int apply_mask(const char* mask, const Device* all, int count, Device* chosen) {
  bool by_uuid = starts_with(mask, "GPU-") || starts_with(mask, "MIG-");
  char* copy = strdup(mask);
  int length = 0;
  Device match;
  for (char *rest = copy, *entry; (entry = strsep(&rest, ","));) {
    if (!(by_uuid ? match_uuid : match_index)(entry, all, count, &match)) break;
    bool duplicate = false;
    for (int i = 0; i < length; ++i) duplicate |= chosen[i].gpu == match.gpu && chosen[i].instance == match.instance;
    if (duplicate) {
      length = -1;
      break;
    }
    chosen[length++] = match;
  }
  free(copy);
  return length;
}

// A GPU in MIG mode stands for its instances. Before R570 a process sees one instance and nothing else.
static int expand_instances(const Machine* machine, const Device* chosen, int count, Device* out) {
  int length = 0;
  for (int i = 0; i < count; ++i) {
    const Gpu* gpu = chosen[i].gpu;
    if (gpu->mig_mode != 1 || chosen[i].instance) {
      out[length++] = chosen[i];
      continue;
    }
    for (int k = 0; k < gpu->instance_count; ++k) out[length++] = (Device){.gpu = gpu, .instance = &gpu->instances[k]};
  }
  for (int i = 0; i < length && atoi(machine->driver_version) < 570; ++i) {
    if (out[i].instance) return out[0] = out[i], 1;
  }
  return length;
}

Device* visible_devices(const Machine* machine, int* count) {
  const char* order = getenv("CUDA_DEVICE_ORDER");
  bool bus_order = order && strcmp(order, "PCI_BUS_ID") == 0;
  if (order && !bus_order && strcmp(order, "FASTEST_FIRST") != 0) return NULL;

  size_t capacity = (size_t)(machine->gpu_count + 1) * (2 * kMaxInstances + 1);
  Device *all = calloc(capacity, sizeof(Device)), *chosen = calloc(capacity, sizeof(Device));
  int total = 0;
  for (int i = 0; i < machine->gpu_count; ++i) {
    if (!machine->gpus[i].nvml_only) all[total++].gpu = &machine->gpus[i];
  }
  qsort(all, total, sizeof(Device), bus_order ? by_bus : by_speed);

  const char* mask = getenv("CUDA_VISIBLE_DEVICES");
  if (!mask) memcpy(chosen, all, total * sizeof(Device));
  int chosen_count = mask ? apply_mask(mask, all, total, chosen) : total;
  *count = expand_instances(machine, chosen, chosen_count, all);
  for (int i = 0; i < *count; ++i) all[i].ordinal = i;
  free(chosen);
  if (chosen_count >= 0) return all;
  free(all);
  return NULL;
}
