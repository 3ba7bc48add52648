#pragma once

#include "launch/unpacker.h"
#include "model/image.h"

namespace gpuprep {

struct UnpackedImage {
  std::string root;
  ImageConfig config;
};

/// Unpacks a `docker save` archive, an OCI archive or directory, or a SIF. Of an image for several processors it takes
/// that for `cpu`. The error is a clause about the file.
Result<UnpackedImage> unpack_image(const std::string& path, const std::string& cpu, Unpacker& unpacker,
                                   const std::function<void(const std::string&)>& progress);

}  // namespace gpuprep
