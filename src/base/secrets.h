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

/// The words that tell which program a command runs, with `...` for each run of the others. Any argument may be a
/// secret, so only the first word, a Python interpreter, its module and the script are kept.
///
///     env KEY=abc python train.py --token abc  ->  env ... python train.py ...
Strings without_arguments(const Strings& command);

/// One word of a command line for an error message: `--token=abc` gives `--token=...`, and `KEY=abc` gives `KEY=...`.
std::string without_value(const std::string& word);

}  // namespace gpuprep
