#define FMT_HEADER_ONLY
#include "base/format.h"

#include <fmt/format.h>

namespace gpuprep {

std::string formatted_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace gpuprep
