// For programs that link libtensorflow and choose a backend for each of their sessions.
//
//   const std::string config = gpuprep::session_config(backend, threads);
//   TF_SetConfig(options, config.data(), config.size(), status);
//   TF_Session* session = TF_NewSession(graph, options, status);
//   gpuprep::check_session(session, backend);
//
// Only the standard library is needed. The overload for `TF_Session` is there if TensorFlow's C header can be found.
#pragma once

#include <gpuprep/gpuprep.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#if __has_include(<tensorflow/c/c_api.h>)
#include <tensorflow/c/c_api.h>
#define GPUPREP_HAS_TF_C_API 1
#endif

namespace gpuprep {
inline namespace v1 {
namespace detail {

// The protocol buffer encoding, by hand: a second copy of protobuf would clash with TensorFlow's own.
inline std::string varint(std::size_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>((number & 0x7fU) | 0x80U);
  return bytes + static_cast<char>(number);
}
inline std::string number_field(std::size_t field, int number) {
  return varint(field << 3U) + varint(static_cast<std::size_t>(number));
}
inline std::string bytes_field(std::size_t field, const std::string& bytes) {
  return varint(field << 3U | 2U) + varint(bytes.size()) + bytes;
}

/// `tensorflow::Session`, with its types deduced so that none of its headers is needed.
template <typename Session, typename Owner, typename Status, typename Attributes>
std::vector<std::string> device_types(Session& session, Status (Owner::*list)(std::vector<Attributes>*)) {
  std::vector<Attributes> devices;
  const Status status = (session.*list)(&devices);
  if (!status.ok()) throw Error("cannot list the session's devices: " + status.ToString());
  std::vector<std::string> types;
  for (const Attributes& device : devices) types.emplace_back(device.device_type());
  return types;
}

}  // namespace detail

/// A serialised `tensorflow.ConfigProto`. It asks nothing of the machine, so any thread may call it at any time.
///
/// `cpu` gives the session no GPU. The other backends give it the first `gpus` of those that are shown, and take their
/// memory on demand; TensorFlow wants the same `gpus` from every GPU session of a process. `threads` sets both the
/// intra-op and the inter-op count; 0 leaves them to TensorFlow.
///
/// To merge it with your own, pass it to `MergeFromString`, or join the two strings: the later one wins.
inline std::string session_config(Backend backend, int threads = 0, int gpus = 1) {
  constexpr int most_gpus = 1024;
  if (threads < 0) throw UsageError("threads: " + std::to_string(threads) + " is below 0");
  if (backend != Backend::cpu && (gpus < 1 || gpus > most_gpus)) {
    throw UsageError("gpus: " + std::to_string(gpus) + " is not from 1 to " + std::to_string(most_gpus));
  }
  using detail::bytes_field;
  using detail::number_field;
  // The numbers are those of tensorflow/core/protobuf/config.proto.
  constexpr std::size_t device_count = 1, intra_op_threads = 2, inter_op_threads = 5, gpu_options = 6;
  constexpr std::size_t map_key = 1, map_value = 2, allow_growth = 4, visible_device_list = 5;
  const int cap = backend == Backend::cpu ? 0 : gpus;
  std::string config = bytes_field(device_count, bytes_field(map_key, "GPU") + number_field(map_value, cap));
  if (threads > 0) config += number_field(intra_op_threads, threads) + number_field(inter_op_threads, threads);
  if (backend == Backend::cpu) return config;
  // The cap alone would still make a context on every GPU.
  std::string list = "0";
  for (int gpu = 1; gpu < gpus; ++gpu) list += "," + std::to_string(gpu);
  return config + bytes_field(gpu_options, number_field(allow_growth, 1) + bytes_field(visible_device_list, list));
}

/// Holds the types of a session's devices, such as "CPU" and "GPU", against its backend, and returns how many are GPUs.
///
/// Where a GPU is lacking it asks the doctor why, and throws `NoGpuError` if this machine has none, or
/// `GpuUnusableError` if it has one that TensorFlow does not see. `automatic` returns 0 instead where the machine has
/// no GPU, none is granted, or the build is CPU-only. A `cpu` session that has a GPU is a `UsageError`. Thread-safe.
inline int check_devices(const std::vector<std::string>& types, Backend backend) {
  const auto count = static_cast<int>(std::count(types.begin(), types.end(), "GPU"));
  if ((count == 0) == (backend == Backend::cpu)) return count;
  detail::Request request;
  request.add_backend(backend);
  request.add("gpu_count", std::to_string(count));
  detail::read_answer(request.send(gpuprep_check_gpu_count));
  return count;
}

/// `check_devices` for a `tensorflow::Session`. It reads the real list: `device_count` is only a cap.
template <typename Session, typename = decltype(&Session::ListDevices)>
int check_session(Session& session, Backend backend) {
  return check_devices(detail::device_types(session, &Session::ListDevices), backend);
}

#ifdef GPUPREP_HAS_TF_C_API
/// `check_devices` for a session of the C API.
inline int check_session(TF_Session* session, Backend backend) {
  if (session == nullptr) throw UsageError("session: it is null");
  const std::unique_ptr<TF_Status, void (*)(TF_Status*)> status(TF_NewStatus(), TF_DeleteStatus);
  const auto require_ok = [&status] {
    if (TF_GetCode(status.get()) == TF_OK) return;
    throw Error(std::string("cannot list the session's devices: ") + TF_Message(status.get()));
  };
  const std::unique_ptr<TF_DeviceList, void (*)(TF_DeviceList*)> devices(TF_SessionListDevices(session, status.get()),
                                                                         TF_DeleteDeviceList);
  require_ok();
  std::vector<std::string> types;
  for (int i = 0; i < TF_DeviceListCount(devices.get()); ++i) {
    const char* type = TF_DeviceListType(devices.get(), i, status.get());
    require_ok();
    types.emplace_back(type);
  }
  return check_devices(types, backend);
}
#endif

}  // namespace v1
}  // namespace gpuprep
