#pragma once

#include <tl/expected.hpp>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

#include "base/format.h"

namespace gpuprep {

/// An expected failure. The message names the operation, the object and the cause.
struct Error {
  std::string message;
  int system_code = 0;  ///< `errno`, where a system call failed.
};

template <typename T>
using Result = tl::expected<T, Error>;

template <typename... Arguments>
tl::unexpected<Error> fail(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return tl::unexpected<Error>(Error{formatted(pattern, std::forward<Arguments>(arguments)...)});
}

/// An error whose `system_code` tells a library which exception to raise.
template <typename... Arguments>
tl::unexpected<Error> fail_as(int code, fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return tl::unexpected<Error>(Error{formatted(pattern, std::forward<Arguments>(arguments)...), code});
}

/// "cannot OPERATION OBJECT: reason", from `errno`.
inline tl::unexpected<Error> fail_system(std::string_view operation, std::string_view object, int code = errno) {
  return tl::unexpected<Error>(
      Error{formatted("cannot {} {}: {}", operation, object, std::generic_category().message(code)), code});
}

/// Passes on the failure of a result of another type.
template <typename T>
tl::unexpected<Error> failure_of(const Result<T>& result) {
  return tl::unexpected<Error>(result.error());
}

}  // namespace gpuprep
