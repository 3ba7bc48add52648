#pragma once

#include "launch/unpacker.h"
#include "model/image.h"

namespace gpuprep {

struct UnpackedImage {
  std::string root;
  ImageConfig config;
};

/// Unpacks a `docker save` archive, an OCI archive or directory, or a SIF. From a multi-platform image it takes the one
/// for `cpu`. An error calls the file "it", so the caller must name the file.
Result<UnpackedImage> unpack_image(const std::string& path, const std::string& cpu, Unpacker& unpacker,
                                   const std::function<void(const std::string&)>& progress);

}  // namespace gpuprep
