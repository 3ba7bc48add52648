#pragma once

#include <fmt/core.h>

#include <string>

namespace gpuprep {

std::string formatted_arguments(fmt::string_view pattern, fmt::format_args arguments);

/// `fmt::format`, with the library's body compiled once rather than in every file.
template <typename... Arguments>
std::string formatted(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return formatted_arguments(pattern, fmt::make_format_args(arguments...));
}

}  // namespace gpuprep
