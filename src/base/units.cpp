#include "base/units.h"

#include <cmath>
#include <initializer_list>

#include "base/text.h"

namespace gpuprep {
namespace {

struct Unit {
  std::string_view spellings;  ///< Separated by commas.
  double factor;
};

/// A decimal number and one of `units`, as a whole number of the base unit below 2^60.
std::optional<uint64_t> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc() || !(number >= 0)) return std::nullopt;
  const std::string spelling = lower(trim(text.substr(static_cast<size_t>(end - text.data()))));
  for (const Unit& unit : units) {
    if (has(split(unit.spellings, ","), spelling) && number * unit.factor < 0x1p60) {
      return std::llround(number * unit.factor);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string format_bytes(uint64_t bytes) {
  if (bytes < gibibyte) return formatted("{} MiB", (bytes + mebibyte / 2) / mebibyte);
  return replace_all(formatted("{:.1f} GiB", static_cast<double>(bytes) / gibibyte), ".0 ", " ");
}

Result<uint64_t> parse_bytes(std::string_view text) {
  const auto bytes = parse_quantity(
      text, {{"k,kb,ki,kib", 0x1p10}, {"m,mb,mi,mib", 0x1p20}, {"g,gb,gi,gib", 0x1p30}, {"t,tb,ti,tib", 0x1p40}});
  if (!bytes) return fail("`{}` is not a size: give a number and a unit, such as 8G or 512M", text);
  return *bytes;
}

Result<Milliseconds> parse_duration(std::string_view text) {
  constexpr double day_ms = 86400e3;
  const auto count = parse_quantity(text, {{"ms", 1}, {",s,sec", 1e3}, {"m,min", 60e3}, {"h", 3600e3}, {"d", day_ms}});
  // Ten years at most, so that a deadline in nanoseconds cannot overflow.
  if (!count || static_cast<double>(*count) > 3650 * day_ms) {
    return fail("`{}` is not a duration: give one such as 30s, 10m or 2h", text);
  }
  return Milliseconds(*count);
}

std::string format_duration(Milliseconds duration) {
  const auto seconds = duration.count() / 1000;
  if (seconds < 1) return formatted("{} ms", duration.count());
  if (seconds < 120) return formatted("{} s", seconds);
  if (seconds < 7200) return formatted("{} min", seconds / 60);
  if (seconds < 172800) return formatted("{} h", seconds / 3600);
  return formatted("{} d", seconds / 86400);
}

}  // namespace gpuprep
