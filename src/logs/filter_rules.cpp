#include "logs/filter_rules.h"

#include "logs/filter.h"

namespace gpuprep {

std::string filter_rules(const Notices& notices, const Strings& expected) {
  std::string rules;
  const auto add = [&](LogFilter::Kind kind, FindingId id, const std::string& text, const std::string& next_line) {
    rules += std::string{static_cast<char>(kind), static_cast<char>(id)} + text + '\0' + next_line + '\0';
  };
  for (const Notice& notice : notices) {
    add(notice.bare ? LogFilter::Kind::bare : LogFilter::Kind::headed, notice.id,
        notice.bare ? replace_all(notice.text, "|", "") : notice.text, notice.next_line);
  }
  for (const std::string& text : expected) add(LogFilter::Kind::expected, {}, text, "");
  return rules;
}

}  // namespace gpuprep
