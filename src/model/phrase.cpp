#include "model/phrase.h"

namespace gpuprep {

std::string Phrase::str() const {
  std::string text;
  Strings names;
  std::string_view rest = pattern_;
  for (size_t start = rest.find('{'); start != std::string_view::npos; start = rest.find('{')) {
    const size_t end = rest.find('}', start);
    const Strings parts = split(rest.substr(start + 1, end - start - 1), "|");
    add_once(names, parts[0]);
    const auto place = static_cast<size_t>(std::find(names.begin(), names.end(), parts[0]) - names.begin());
    text += rest.substr(0, start);
    text += parts.size() == 1 ? arguments_[place] : parts.at(arguments_[place] == "1" ? 1 : 2);
    rest.remove_prefix(end + 1);
  }
  return text.append(rest);
}

Strings texts_of(const Phrases& phrases) {
  Strings texts;
  for (const Phrase& phrase : phrases) texts.push_back(phrase.str());
  return texts;
}

}  // namespace gpuprep
