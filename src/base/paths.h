#pragma once

#include <algorithm>
#include <string>
#include <string_view>

/// The parts of a path, from its text alone.
namespace gpuprep::paths {

inline std::string parent(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

inline std::string name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

}  // namespace gpuprep::paths
