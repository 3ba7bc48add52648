// Sources: RFC 3986, section 3, and conda's `split_anaconda_token`.
#include "base/secrets.h"

#include "base/paths.h"

namespace gpuprep {
namespace {

constexpr std::string_view concealed = "****";

/// The length of the user information, with its `@`, at the start of what follows `://`. It is 0 if there is none.
size_t user_information_length(std::string_view url) {
  std::string_view authority = url.substr(0, url.find_first_of("/?#"));
  // People paste passwords that hold `/`, `?` or `#` without escaping them. What follows the colon is then no port.
  const size_t colon = authority.rfind(':');
  if (colon != std::string_view::npos && !contains(authority.substr(colon), "@") && !contains(authority, "]") &&
      !parse_integer<uint16_t>(authority.substr(colon + 1))) {
    const size_t at = url.find('@', colon);
    if (at != std::string_view::npos) authority = url.substr(0, url.find('/', at));
  }
  const size_t at = authority.rfind('@');
  return at == std::string_view::npos ? 0 : at + 1;
}

std::string without_query_values(std::string_view query) {
  Strings fields = split(query, "&");
  for (std::string& field : fields) {
    // A field with no name may be the token itself, and the `=` at its end may be base64's padding.
    const size_t equals = field.substr(0, field.find_last_not_of('=') + 1).find('=');
    if (!field.empty()) field = (equals == std::string::npos ? "" : field.substr(0, equals + 1)).append(concealed);
  }
  return join(fields, "&");
}

/// `url` is what follows `://` and the user information.
std::string without_tokens(std::string_view url) {
  const size_t fragment = std::min(url.find('#'), url.size());
  const size_t query = std::min(url.find('?'), fragment);
  std::string result(url.substr(0, query));
  if (const size_t marker = result.find("/t/"); marker != std::string::npos && marker + 3 < result.size()) {
    const size_t token = marker + 3;
    result.replace(token, std::min(result.find('/', token), result.size()) - token, concealed);
  }
  if (query < fragment) result += "?" + without_query_values(url.substr(query + 1, fragment - query - 1));
  return result.append(url.substr(fragment));
}

bool is_python(const std::string& word) {
  const std::string name = paths::name(word);
  return name.starts_with("python") && name.find_first_not_of("0123456789.t", 6) == std::string::npos;
}

bool is_script(const std::string& word) { return matches_any({"*.py", "*.ipynb", "*.sh", "*.R", "*.jl"}, word); }

/// Whether a word can only be a name or a path, and so is no option, assignment, URL or piece of code.
bool is_plain_word(const std::string& word) {
  return !word.starts_with('-') && word.find_first_of("=: \t\n") == std::string::npos;
}

}  // namespace

std::string without_credentials(std::string_view text) {
  std::string result;
  for (size_t marker = 0; (marker = text.find("://")) != std::string_view::npos;) {
    result += text.substr(0, marker + 3);
    text.remove_prefix(marker + 3);
    // A word may hold several URLs, as a list with commas does.
    const std::string_view rest = text.substr(0, text.find("://"));
    std::string_view url = rest.substr(0, rest.find_first_of(" \t\r\n"));
    if (const size_t length = user_information_length(url); length > 0) {
      result.append(concealed).append("@");
      url.remove_prefix(length);
      text.remove_prefix(length);
    }
    // Quotes and closing punctuation belong to the sentence around the URL.
    url = url.substr(0, url.find_first_of("\"'`<>"));
    url = url.substr(0, url.find_last_not_of(".,:;)") + 1);
    result += without_tokens(url);
    text.remove_prefix(url.size());
  }
  return result.append(text);
}

Strings without_arguments(const Strings& command) {
  if (command.empty()) return {};
  Strings shown{without_value(command.front())};
  // All that follows the script, or `-c`, is the program's own.
  bool identified = is_script(command.front());
  for (size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i];
    const bool follows_python = is_python(shown.back()) || shown.back() == "-u";
    const bool is_mode = word == "run" || word == "-c" || (follows_python && (word == "-m" || word == "-u"));
    const bool is_name = follows_python || shown.back() == "-m" || is_python(word) || is_script(word);
    if (!identified && (is_mode || (is_name && is_plain_word(word)))) {
      shown.push_back(word);
      identified = word == "-c" || is_script(word);
    } else if (shown.back() != "...") {
      shown.emplace_back("...");
    }
  }
  return shown;
}

std::string without_value(const std::string& word) {
  // A short option may have its value attached, as in `-pabc`.
  if (word.size() > 2 && word[0] == '-' && word[1] != '-') return word.substr(0, 2) + "...";
  // A path may hold `=` too, as `runs/lr=0.1/train.sh` does.
  const size_t equals = word.find('=');
  return equals < word.find('/') ? word.substr(0, equals) + "=..." : without_credentials(word);
}

}  // namespace gpuprep
