#pragma once

#include <concepts>

#include "base/text.h"
#include "base/version.h"

namespace gpuprep {

/// Words for the user: a wording from knowledge/findings.toml with its arguments, or a quotation. It cannot be edited.
class Phrase {
 public:
  Phrase() = default;
  /// Text that a rule only passes on, such as the loader's error, a line of a log or a variable's value.
  static Phrase quoted(std::string text) { return {"{text}", {std::move(text)}}; }

  std::string str() const;
  bool empty() const { return str().empty(); }
  bool operator==(const Phrase&) const = default;

 private:
  template <size_t Count>
  friend struct Wording;

  Phrase(std::string_view pattern, Strings arguments) : pattern_(pattern), arguments_(std::move(arguments)) {}

  std::string_view pattern_;
  Strings arguments_;
};

using Phrases = std::vector<Phrase>;

Strings texts_of(const Phrases& phrases);

/// How many different `{names}` a pattern has.
constexpr size_t argument_count(std::string_view pattern) {
  size_t count = 0;
  for (size_t at = pattern.find('{'); at != std::string_view::npos; at = pattern.find('{', at + 1)) {
    const std::string_view start = pattern.substr(at, pattern.find_first_of("|}", at) - at);
    size_t first = pattern.find(start);
    while (pattern[first + start.size()] != '|' && pattern[first + start.size()] != '}')
      first = pattern.find(start, first + 1);
    count += first == at ? 1 : 0;
  }
  return count;
}

/// One key of the `[words]` tables in knowledge/findings.toml, which describes the patterns.
template <size_t Count>
struct Wording {
  std::string_view pattern;

  template <typename... Arguments>
  Phrase operator()(const Arguments&... arguments) const {
    static_assert(sizeof...(Arguments) == Count, "the wording takes another number of arguments");
    return {pattern, {text_of(arguments)...}};
  }

 private:
  static std::string text_of(std::string_view text) { return std::string(text); }
  static std::string text_of(const Phrase& phrase) { return phrase.str(); }
  static std::string text_of(const Version& version) { return version.str(); }
  static std::string text_of(std::integral auto number) { return std::to_string(number); }
};

}  // namespace gpuprep
