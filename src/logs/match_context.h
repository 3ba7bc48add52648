#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "logs/normalized_text.h"

// What stands around a match in a log. Each of these looks at a bounded stretch, however long the line is.
namespace gpuprep {

/// Where the message that holds a place begins: after its log header, or else at the start of its line.
size_t message_begin(std::string_view text, size_t place);
/// That message for showing: on one line, and shortened around the place.
std::string message_excerpt(std::string_view text, size_t place);

/// The shared library that is named last before a letter, or first from it on.
std::optional<std::string> library_named_before(const NormalizedText& letters, size_t index);
std::optional<std::string> library_named_after(const NormalizedText& letters, size_t index);
/// The whole number that comes next after a place, past some punctuation.
std::optional<int> number_after(std::string_view text, size_t place);

/// Whether the name that ends at a place goes on.
bool name_runs_on(std::string_view text, size_t place);
/// Whether `[]` comes next after a place, past the end of a call and of its line.
bool empty_list_follows(std::string_view text, size_t place);
/// Whether a place starts a string in the numbered source code that IPython shows around an error. It was not raised.
bool in_source_listing(std::string_view text, size_t place);
/// Whether an alarm's letters, from `begin` up to `end`, are those very words, and not part of a name or a measure.
bool sounds_alarm(std::string_view text, size_t begin, size_t end, std::string_view wording);
/// Whether other words follow a place directly, on the same line.
bool words_follow(std::string_view text, size_t place);

}  // namespace gpuprep
