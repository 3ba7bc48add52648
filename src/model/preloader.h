#pragma once

namespace gpuprep {

/// The name of the small library that loads `LinkDirectory::preload`.
constexpr const char* preloader_name = "libgpuprep-preload.so";
/// The name of the file beside it that lists what to load.
constexpr const char* preload_list_name = "preload";

}  // namespace gpuprep
