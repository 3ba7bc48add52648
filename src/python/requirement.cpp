#include "python/requirement.h"

#include "base/format.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

constexpr int64_t final_release = 3;
constexpr int64_t no_dev = INT64_MAX;

std::string_view take_while(std::string_view& text, std::string_view allowed) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(allowed));
  text.remove_prefix(taken.size());
  return taken;
}

bool take_word(std::string_view& text, std::string_view word) {
  const bool there = text.starts_with(word);
  text.remove_prefix(there ? word.size() : 0);
  return there;
}

/// The number after the first of `labels` that `text` starts with, separators aside.
std::optional<int64_t> take_labelled(std::string_view& text, std::initializer_list<std::string_view> labels) {
  std::string_view rest = text;
  take_while(rest, "._-");
  if (std::none_of(labels.begin(), labels.end(), [&](std::string_view label) { return take_word(rest, label); }))
    return std::nullopt;
  text = rest;
  take_while(rest, "._-");
  const auto number = parse_integer<int64_t>(take_while(rest, "0123456789"));
  if (number) text = rest;
  return number.value_or(0);
}

std::pair<std::string_view, std::string_view> operator_and_version(std::string_view specifier) {
  const std::string_view comparison = take_while(specifier, "<>=!~");
  return {comparison, specifier};
}

std::string_view without_wildcard(std::string_view bound) {
  return bound.substr(0, bound.size() - (bound.ends_with(".*") ? 2 : 0));
}

bool meets(std::string_view text, std::string_view specifier) {
  const auto [comparison, bound_text] = operator_and_version(specifier);
  if (comparison == "===") return lower(text) == lower(bound_text);
  const bool wildcard = bound_text.ends_with(".*");
  const auto version = WheelVersion::parse(text);
  const auto bound = WheelVersion::parse(without_wildcard(bound_text));
  if (!version || !bound) return false;
  const auto order = version->compare(*bound);
  if (comparison == "==" || comparison == "!=") {
    const bool same = wildcard ? version->release.starts_with(bound->release)
                               : std::is_eq(order) && (bound->local.empty() || bound->local == version->local);
    return same == (comparison == "==");
  }
  if (comparison == "~=") {
    const std::string release = bound->release.str();
    return std::is_gteq(order) && version->release.starts_with(*Version::parse(release.substr(0, release.rfind('.'))));
  }
  if (comparison == "<=") return std::is_lteq(order);
  if (comparison == ">=") return std::is_gteq(order);
  // A strict bound also excludes its own pre-releases, or its own post-releases.
  const bool own = version->release == bound->release && bound->stage[0] == final_release && bound->stage[2] < 0 &&
                   bound->stage[3] == no_dev;
  return !own && (comparison == "<" ? std::is_lt(order) : std::is_gt(order));
}

/// Evaluates a marker while it parses it.
class MarkerReader {
 public:
  MarkerReader(std::string_view text, const WheelPlatform& platform, const std::string& extra)
      : rest_(text), platform_(platform), extra_(extra) {}

  /// None if it is malformed.
  std::optional<bool> read() {
    const bool holds = any_of(0);
    return sound_ && trim(rest_).empty() ? std::optional(holds) : std::nullopt;
  }

 private:
  bool take(std::string_view word) {
    take_while(rest_, " \t");
    return take_word(rest_, word);
  }

  bool any_of(int depth) {
    bool holds = all_of(depth);
    while (take("or")) holds = all_of(depth) || holds;
    return holds;
  }

  bool all_of(int depth) {
    bool holds = condition(depth);
    while (take("and")) holds = condition(depth) && holds;
    return holds;
  }

  bool condition(int depth) {
    if (depth < 32 && take("(")) {
      const bool holds = any_of(depth + 1);
      sound_ = take(")") && sound_;
      return holds;
    }
    names_extra_ = false;
    const std::string left = value();
    const bool negated = take("not");
    if (take("in")) return contains(value(), left) != negated;
    const std::string comparison(take_while(rest_, "<>=!~"));
    const std::string right = value();
    sound_ = sound_ && !comparison.empty() && !negated;
    if (names_extra_) return (package_name(left) == package_name(right)) == (comparison == "==");
    if (WheelVersion::parse(left)) return meets(left, comparison + right);
    return left == right ? comparison != "!=" && comparison.ends_with('=') : comparison == "!=";
  }

  std::string value() {
    for (const std::string_view quote : {"\"", "'"}) {
      if (!take(quote)) continue;
      const std::string_view text = rest_.substr(0, rest_.find(quote));
      rest_.remove_prefix(text.size());
      sound_ = take_word(rest_, quote) && sound_;
      return std::string(text);
    }
    const std::string name = replace_all(take_while(rest_, "abcdefghijklmnopqrstuvwxyz_."), ".", "_");
    static const std::map<std::string, std::string> on_linux{
        {"implementation_name", "cpython"}, {"os_name", "posix"},         {"platform_python_implementation", "CPython"},
        {"platform_release", ""},           {"platform_system", "Linux"}, {"platform_version", ""},
        {"sys_platform", "linux"}};
    names_extra_ = names_extra_ || name == "extra";
    if (name == "extra") return extra_;
    if (name == "platform_machine") return platform_.cpu;
    const Version python = platform_.python().value_or(Version{3, 99});
    if (name == "python_version") return python.release().str();
    if (name == "python_full_version" || name == "implementation_version") return python.str();
    sound_ = sound_ && on_linux.contains(name);
    return sound_ ? on_linux.at(name) : "";
  }

  std::string_view rest_;
  const WheelPlatform& platform_;
  const std::string& extra_;
  bool names_extra_ = false;
  bool sound_ = true;
};

}  // namespace

std::optional<WheelVersion> WheelVersion::parse(std::string_view text) {
  const std::string plain = lower(trim(text));
  std::string_view rest = plain;
  WheelVersion version;
  take_word(rest, "v");
  if (const size_t mark = rest.find('!'); mark != std::string_view::npos) {
    version.epoch = parse_integer<int>(rest.substr(0, mark)).value_or(-1);
    rest.remove_prefix(mark + 1);
  }
  const auto release = Version::parse(rest);
  if (!release || version.epoch < 0) return std::nullopt;
  version.release = *release;
  take_while(rest, "0123456789.");
  auto& [kind, number, post, dev] = version.stage = {final_release, 0, -1, no_dev};
  if (rest.empty()) return version;
  const std::array<std::optional<int64_t>, 3> early{take_labelled(rest, {"alpha", "a"}),
                                                    take_labelled(rest, {"beta", "b"}),
                                                    take_labelled(rest, {"rc", "c", "preview", "pre"})};
  for (int64_t i = 0; i < 3; ++i) {
    if (const auto& given = early.at(static_cast<size_t>(i))) std::tie(kind, number) = std::pair(i, *given);
  }
  post = take_labelled(rest, {"post", "rev", "r"}).value_or(-1);
  if (rest.size() > 1 && rest[0] == '-' && std::isdigit(static_cast<unsigned char>(rest[1])) != 0)
    post = *take_labelled(rest, {""});
  dev = take_labelled(rest, {"dev"}).value_or(no_dev);
  if (kind == final_release && post < 0 && dev != no_dev) kind = -1;
  if (take_word(rest, "+")) version.local = package_name(take_while(rest, "abcdefghijklmnopqrstuvwxyz0123456789._-"));
  return rest.empty() ? std::optional(version) : std::nullopt;
}

std::strong_ordering WheelVersion::compare(const WheelVersion& other) const {
  if (epoch != other.epoch) return epoch <=> other.epoch;
  return release != other.release ? release <=> other.release : stage <=> other.stage;
}

std::optional<Version> WheelPlatform::python() const {
  const auto minor = abi.starts_with('3') ? Version::parse(abi.substr(1)) : std::nullopt;
  return minor ? std::optional(Version{3, minor->part(0), 99}) : std::nullopt;
}

std::optional<Requirement> Requirement::parse(std::string_view text) {
  constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  const size_t semicolon = std::min(text.find(';'), text.size());
  std::string_view rest = trim(text.substr(0, semicolon));
  Requirement requirement{package_name(take_while(rest, name_letters))};
  requirement.marker = trim(text.substr(std::min(semicolon + 1, text.size())));
  take_while(rest, " \t");
  if (take_word(rest, "[")) {
    const size_t end = rest.find(']');
    if (end == std::string_view::npos) return std::nullopt;
    requirement.extras = words(package_name(rest.substr(0, end)), ", \t");
    rest = trim(rest.substr(end + 1));
  }
  if (take_word(rest, "@")) requirement.url = trim(std::exchange(rest, {}));
  for (const std::string& clause : words(trim(rest, "() \t"), ",")) {
    const auto [comparison, spaced] = operator_and_version(trim(clause));
    const std::string bound(trim(spaced));
    if (!has(Strings{"==", "!=", "<", "<=", ">", ">=", "~=", "==="}, comparison) ||
        !WheelVersion::parse(without_wildcard(bound)))
      return std::nullopt;
    requirement.specifiers.push_back(std::string(comparison) + bound);
  }
  const bool sound = requirement.marker.empty() || MarkerReader(requirement.marker, {}, "").read().has_value();
  return sound && !requirement.name.empty() && requirement.name[0] != '-' ? std::optional(requirement) : std::nullopt;
}

bool Requirement::allows(std::string_view version) const {
  return std::all_of(specifiers.begin(), specifiers.end(), [&](const std::string& one) { return meets(version, one); });
}

bool Requirement::applies(const WheelPlatform& platform, const std::string& extra) const {
  return marker.empty() || MarkerReader(marker, platform, extra).read().value_or(true);
}

std::optional<std::string> Requirement::pinned() const {
  for (const std::string& specifier : specifiers) {
    const auto [comparison, bound] = operator_and_version(specifier);
    if (comparison.starts_with("==") && !bound.ends_with('*')) return std::string(bound);
  }
  return std::nullopt;
}

std::string Requirement::str() const {
  return name + (extras.empty() ? "" : formatted("[{}]", join(extras, ","))) + join(specifiers, ",");
}

bool is_satisfiable(const Requirement& requirement) {
  // If any version will do, then so will one at a bound, or just above.
  Strings tried{"0"};
  for (const std::string& specifier : requirement.specifiers) {
    const std::string bound(without_wildcard(operator_and_version(specifier).second));
    const Version release = WheelVersion::parse(bound)->release;
    append(tried, {bound, release.str() + ".0.0.1", formatted("{}.{}", release.part(0), int64_t{release.part(1)} + 1),
                   formatted("{}", int64_t{release.part(0)} + 1)});
  }
  return std::any_of(tried.begin(), tried.end(), [&](const std::string& one) { return requirement.allows(one); });
}

bool implies(Requirement requirement, const std::string& specifier) {
  const std::map<std::string_view, std::string> opposites{{"==", "!="}, {"!=", "=="}, {"<", ">="},
                                                          {">=", "<"},  {">", "<="},  {"<=", ">"}};
  const auto [comparison, bound] = operator_and_version(specifier);
  if (!opposites.contains(comparison)) return has(requirement.specifiers, specifier);
  requirement.specifiers.push_back(opposites.at(comparison) + std::string(bound));
  return !is_satisfiable(requirement);
}

std::vector<Requirement> parse_each(const Strings& texts) {
  std::vector<Requirement> requirements;
  for (const std::string& text : texts) {
    if (auto one = Requirement::parse(text)) requirements.push_back(std::move(*one));
  }
  return requirements;
}

std::vector<Requirement> active_requirements(const std::vector<Requirement>& declared, const WheelPlatform& platform,
                                             const Strings& extras) {
  std::vector<Requirement> active;
  for (const Requirement& one : declared) {
    const auto brings_it = [&](const std::string& extra) { return one.applies(platform, extra); };
    if (brings_it("") || std::any_of(extras.begin(), extras.end(), brings_it)) active.push_back(one);
  }
  return active;
}

std::vector<Requirement> parse_requirements(std::string_view metadata) {
  constexpr std::string_view field = "Requires-Dist:";
  Strings texts;
  for (const std::string& line : split(metadata.substr(0, metadata.find("\n\n")), "\n")) {
    if (line.starts_with(field)) texts.push_back(line.substr(field.size()));
  }
  return parse_each(texts);
}

}  // namespace gpuprep
