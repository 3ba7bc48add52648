#pragma once

namespace gpuprep {

/// The name of the small library that loads `LinkDirectory::preload`.
constexpr const char* preloader_name = "libgpuprep-preload.so";

}  // namespace gpuprep
