#pragma once

#include "base/text.h"

// Reports get pasted in public and listings are read by other users, so neither may repeat a password or a token.
namespace gpuprep {

/// The text, with `****` in place of whatever can be a credential in each of its URLs: the user information, every
/// query value, and conda's `/t/TOKEN`. Call it before shortening a text, since a URL that is cut off is not
/// recognised.
///
///     https://me:token@host/simple?key=abc  ->  https://****@host/simple?key=****
std::string without_credentials(std::string_view text);

}  // namespace gpuprep
