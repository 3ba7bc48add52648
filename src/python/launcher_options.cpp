#include "python/launcher_options.h"

namespace gpuprep {

const LauncherOption* LauncherOptions::find(std::string_view names) const {
  const Strings wanted = words(names);
  const auto found =
      std::find_if(given.rbegin(), given.rend(), [&](const LauncherOption& one) { return has(wanted, one.name); });
  return found == given.rend() ? nullptr : &*found;
}

Strings LauncherOptions::without(std::string_view names) const {
  Strings kept;
  for (const auto& [name, value] : given) {
    if (has(words(names), name)) continue;
    kept.push_back(name);
    if (value) kept.push_back(*value);
  }
  return kept;
}

void read_options(const Strings& command, const OptionSyntax& syntax, LauncherOptions& options) {
  size_t& next = options.end;
  const auto next_word = [&] { return next < command.size() ? command[next++] : ""; };
  while (next < command.size() && command[next].size() > 1 && command[next].starts_with('-')) {
    const std::string word = next_word();
    if (word == "--") return;
    if (word.starts_with("--")) {
      LauncherOption& option = options.given.emplace_back(LauncherOption{word.substr(0, word.find('=')), {}});
      if (contains(word, "=")) {
        option.value = word.substr(option.name.size() + 1);
      } else if (has(words(syntax.names), word.substr(2))) {
        option.value = next_word();
      }
      continue;
    }
    for (size_t at = 1; at < word.size(); ++at) {
      LauncherOption& option = options.given.emplace_back(LauncherOption{{'-', word[at]}, {}});
      if (!contains(syntax.letters, word.substr(at, 1))) continue;
      option.value = at + 1 < word.size() ? word.substr(at + 1) : next_word();
      break;
    }
  }
}

}  // namespace gpuprep
