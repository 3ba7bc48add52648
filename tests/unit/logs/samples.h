#pragma once

#include <string>

// Lines as the lab's releases of TensorFlow print them.
namespace gpuprep::samples {

inline const std::string dated = "2026-01-05 10:05:43.869701: ";
inline const std::string factory_text =
    "Unable to register cuDNN factory: Attempting to register factory for plugin cuDNN when one has already been "
    "registered";
inline const std::string factory =
    dated + "E external/local_xla/xla/stream_executor/cuda/cuda_dnn.cc:9261] " + factory_text;
inline const std::string abseil =
    "WARNING: All log messages before absl::InitializeLog() is called are written to STDERR";
inline const std::string cpu_first =
    "I0000 00:00:1798193160.171550    9491 cpu_feature_guard.cc:227] This TensorFlow binary is optimized to use "
    "available CPU instructions in performance-critical operations.";
inline const std::string cpu_second =
    "To enable the following instructions: SSE4.1 AVX2 AVX512_VNNI FMA, in other operations, rebuild TensorFlow with "
    "the appropriate compiler flags.";
inline const std::string numa =
    dated +
    "I external/local_xla/xla/stream_executor/cuda/cuda_executor.cc:887] could not open file to read NUMA node: "
    "/sys/bus/pci/devices/0000:1a:00.0/numa_node\nYour kernel may have been built without NUMA support.";
inline const std::string noise = abseil + "\n" + factory + "\n" + cpu_first + "\n" + cpu_second + "\n" + numa + "\n";
inline const std::string no_libraries =
    "W0000 00:00:1798193165.338546    9491 gpu_device.cc:2365] Cannot dlopen some GPU libraries. Please make sure the "
    "missing libraries mentioned above are installed properly if you would like to use GPU.\n"
    "Skipping registering GPU devices...\n";

/// A text that has a signature's or notice's wording.
inline std::string example_of(std::string_view pattern) {
  std::string text;
  for (const char c : pattern) {
    if (c != '|') text += c == '#' ? "12" : c == '?' ? "x1" : c == '*' ? "AVX2 FMA" : std::string(1, c);
  }
  return text;
}

}  // namespace gpuprep::samples
