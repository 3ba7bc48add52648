#include "base/version.h"

#include <tuple>

#include "base/text.h"

namespace gpuprep {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
/// These are in the order of `Specifier::Operator`, in which no spelling comes after one that it starts with.
constexpr std::array<std::string_view, 8> operator_spellings{"===", "==", "!=", "~=", "<=", ">=", "<", ">"};

/// Leaves `text` as it is unless it starts with a number that fits.
std::optional<uint64_t> take_number(std::string_view& text) {
  std::string_view rest = text;
  const auto number = parse_integer<uint64_t>(take_while(rest, decimal_digits));
  if (number) text = rest;
  return number;
}

std::optional<uint64_t> take_number_after(std::string_view& text, std::string_view separators) {
  if (text.empty() || !has(separators, text[0])) return std::nullopt;
  std::string_view rest = text.substr(1);
  const auto number = take_number(rest);
  if (number) text = rest;
  return number;
}

/// Takes a suffix such as "rc1" or ".post-2" that has one of `labels`, and returns its number, which defaults to 0.
std::optional<uint64_t> take_suffix(std::string_view& text, std::initializer_list<std::string_view> labels) {
  const auto skip_separator = [](std::string_view& rest) {
    if (rest.find_first_of("._-") == 0) rest.remove_prefix(1);
  };
  std::string_view rest = text;
  skip_separator(rest);
  if (std::none_of(labels.begin(), labels.end(), [&](std::string_view label) { return take_prefix(rest, label); }))
    return std::nullopt;
  skip_separator(rest);
  text = rest;
  return take_number(text).value_or(0);
}

std::optional<std::string> normal_local_part(std::string_view text) {
  Strings segments = split(text, "._-");
  for (std::string& segment : segments) {
    if (segment.empty() || segment.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != std::string::npos)
      return std::nullopt;
    if (segment.find_first_not_of(decimal_digits) == std::string::npos)
      segment.erase(0, std::min(segment.find_first_not_of('0'), segment.size() - 1));
  }
  return join(segments, ".");
}

/// Compares the epochs and the first `count` numbers of the releases. A number that is absent compares as 0.
std::strong_ordering compare_releases(const WheelVersion& left, const WheelVersion& right, size_t count = SIZE_MAX) {
  if (left.epoch != right.epoch) return left.epoch <=> right.epoch;
  for (size_t i = 0; i < std::min(count, std::max(left.release.size(), right.release.size())); ++i) {
    const uint64_t first = i < left.release.size() ? left.release[i] : 0;
    const uint64_t second = i < right.release.size() ? right.release[i] : 0;
    if (first != second) return first <=> second;
  }
  return std::strong_ordering::equal;
}

/// A key that sorts the versions of one release: 1.dev0, 1a0.dev0, 1a0, 1a0.post0, 1, 1.post0.dev0, 1.post0.
auto suffix_order(const WheelVersion& version) {
  const bool is_only_dev = version.dev && !version.pre && !version.post;
  return std::tuple(!is_only_dev, !version.pre, version.pre, version.post, !version.dev, version.dev);
}

/// "<2" excludes the pre-releases of 2, although they sort before it.
bool is_strictly_below(const WheelVersion& version, WheelVersion bound) {
  if (!bound.pre && !bound.dev) bound.dev = 0;
  return std::is_lt(version.compare(bound));
}

/// ">2" excludes the post-releases of 2, although they sort after it.
bool is_strictly_above(WheelVersion version, const WheelVersion& bound) {
  if (version.post && !bound.post && !bound.dev) version.post = version.dev = std::nullopt;
  return std::is_gt(version.compare(bound));
}

}  // namespace

std::optional<Version> Version::parse(std::string_view text) {
  Version version({});
  version.parts_.reserve(4);
  for (text = text.substr(0, text.find_first_not_of("0123456789.")); !text.empty();) {
    const std::string_view field = text.substr(0, text.find('.'));
    const auto number = parse_integer<int>(field);
    if (!number) break;
    version.parts_.push_back(*number);
    text.remove_prefix(std::min(field.size() + 1, text.size()));
  }
  if (version.parts_.empty()) return std::nullopt;
  return version;
}

std::string Version::str() const {
  Strings fields;
  for (const int number : parts_) fields.push_back(std::to_string(number));
  return join(fields, ".");
}

std::strong_ordering Version::operator<=>(const Version& other) const {
  for (size_t i = 0; i < std::max(size(), other.size()); ++i) {
    if (part(i) != other.part(i)) return part(i) <=> other.part(i);
  }
  return std::strong_ordering::equal;
}

bool Version::starts_with(const Version& start) const {
  for (size_t i = 0; i < start.size(); ++i) {
    if (part(i) != start.part(i)) return false;
  }
  return true;
}

std::optional<WheelVersion> WheelVersion::parse(std::string_view text) {
  const std::string plain = lower(trim(text));
  std::string_view rest = plain;
  WheelVersion version;
  take_prefix(rest, "v");
  auto number = take_number(rest);
  if (number && take_prefix(rest, "!")) {
    version.epoch = *number;
    number = take_number(rest);
  }
  for (; number; number = take_number_after(rest, ".")) version.release.push_back(*number);
  if (version.release.empty()) return std::nullopt;
  if (rest.empty()) return version;

  if (const auto alpha = take_suffix(rest, {"alpha", "a"})) {
    version.pre = {Phase::alpha, *alpha};
  } else if (const auto beta = take_suffix(rest, {"beta", "b"})) {
    version.pre = {Phase::beta, *beta};
  } else if (const auto candidate = take_suffix(rest, {"rc", "c", "preview", "pre"})) {
    version.pre = {Phase::candidate, *candidate};
  }
  version.post = take_number_after(rest, "-");
  if (!version.post) version.post = take_suffix(rest, {"post", "rev", "r"});
  version.dev = take_suffix(rest, {"dev"});
  if (rest.empty()) return version;

  const auto local_part = take_prefix(rest, "+") ? normal_local_part(rest) : std::nullopt;
  if (!local_part) return std::nullopt;
  version.local = *local_part;
  return version;
}

WheelVersion WheelVersion::of(const Version& numbers) {
  WheelVersion version;
  version.release.reserve(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) version.release.push_back(static_cast<uint64_t>(numbers.part(i)));
  return version;
}

std::strong_ordering WheelVersion::compare(const WheelVersion& other) const {
  const auto order = compare_releases(*this, other);
  return std::is_eq(order) ? suffix_order(*this) <=> suffix_order(other) : order;
}

std::optional<Specifier> Specifier::parse(std::string_view text) {
  text = trim(text);
  const auto* spelling = std::find_if(operator_spellings.begin(), operator_spellings.end(),
                                      [&](std::string_view one) { return text.starts_with(one); });
  if (spelling == operator_spellings.end()) return std::nullopt;
  text = trim(text.substr(spelling->size()));
  if (text.empty() || text.find_first_of(" \t;)") != std::string_view::npos) return std::nullopt;

  Specifier specifier;
  specifier.comparison_ = static_cast<Operator>(spelling - operator_spellings.begin());
  const bool is_identity = specifier.comparison_ == Operator::identical;
  specifier.has_wildcard_ = !is_identity && text.ends_with(".*");
  specifier.bound_text_ = text.substr(0, text.size() - (specifier.has_wildcard_ ? 2 : 0));
  auto bound = WheelVersion::parse(specifier.bound_text_);
  if (!bound) return is_identity ? std::optional(specifier) : std::nullopt;
  if (specifier.has_wildcard_ && (bound->pre || bound->post || bound->dev || !bound->local.empty()))
    return std::nullopt;
  specifier.bound_ = std::move(*bound);
  return specifier;
}

bool Specifier::allows(std::string_view version) const {
  if (comparison_ == Operator::identical) return lower(version) == lower(bound_text_);
  const auto parsed = WheelVersion::parse(version);
  return parsed && allows(*parsed);
}

bool Specifier::allows(const WheelVersion& version) const {
  const auto shares_prefix = [&](size_t count) { return std::is_eq(compare_releases(version, bound_, count)); };
  const auto is_equal = [&] {
    if (has_wildcard_) return shares_prefix(bound_.release.size());
    return std::is_eq(version.compare(bound_)) && (bound_.local.empty() || bound_.local == version.local);
  };
  switch (comparison_) {
    case Operator::identical:
      return version.release == bound_.release && version.local == bound_.local && is_equal();
    case Operator::equal:
      return is_equal();
    case Operator::unequal:
      return !is_equal();
    case Operator::compatible:
      return std::is_gteq(version.compare(bound_)) && shares_prefix(std::max<size_t>(bound_.release.size() - 1, 1));
    case Operator::at_most:
      return std::is_lteq(version.compare(bound_));
    case Operator::at_least:
      return std::is_gteq(version.compare(bound_));
    case Operator::less:
      return is_strictly_below(version, bound_);
    case Operator::greater:
      return is_strictly_above(version, bound_);
  }
  return false;
}

std::string Specifier::str() const {
  return std::string(operator_spellings.at(static_cast<size_t>(comparison_))) + bound_text_ +
         (has_wildcard_ ? ".*" : "");
}

std::optional<VersionRange> VersionRange::parse(std::string_view text) {
  VersionRange range;
  for (const std::string& clause : words(replace_all(text, " ", ""), ",")) {
    std::string_view bound = clause;
    std::string comparison(take_while(bound, "<>=!~"));
    const auto numbers = Version::parse(bound);
    if (!numbers) return std::nullopt;
    if (comparison.empty() || comparison == "=" || comparison == "===") comparison = "==";
    const bool is_prefix = comparison == "==" || comparison == "!=";
    auto specifier = Specifier::parse(comparison + numbers->str() + (is_prefix ? ".*" : ""));
    if (!specifier || specifier->comparison() == Specifier::Operator::identical) return std::nullopt;
    range.specifiers_.push_back(std::move(*specifier));
  }
  return range;
}

bool VersionRange::contains(const Version& version) const {
  if (specifiers_.empty()) return true;
  const WheelVersion candidate = WheelVersion::of(version);
  return std::all_of(specifiers_.begin(), specifiers_.end(),
                     [&](const Specifier& specifier) { return specifier.allows(candidate); });
}

std::optional<Version> VersionRange::least() const {
  using enum Specifier::Operator;
  for (const Specifier& specifier : specifiers_) {
    if (has(std::array{equal, compatible, at_least, greater}, specifier.comparison()))
      return Version::parse(specifier.bound());
  }
  return std::nullopt;
}

}  // namespace gpuprep
