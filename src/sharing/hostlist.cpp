#include "sharing/hostlist.h"

#include <set>
#include <tuple>

namespace gpuprep {
namespace {

tl::unexpected<Error> too_many_hosts() { return fail("it names more than {} hosts", hostlist_limit_hosts); }

/// What stands between one pair of brackets. The first number of a range sets its width.
Result<Strings> expand_host_numbers(std::string_view text, size_t most) {
  Strings numbers;
  for (const std::string& range : split(text, ",")) {
    const Strings ends = split(range, "-");
    const auto first = parse_integer<uint32_t>(ends.front());
    const auto last = parse_integer<uint32_t>(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || ends.front().size() > 16) {
      return fail("`{}` is not a range of numbers", range.substr(0, 40));
    }
    if (*last - *first >= most - numbers.size()) return too_many_hosts();
    for (uint64_t n = *first; n <= *last; ++n) numbers.push_back(formatted("{:0{}}", n, ends.front().size()));
  }
  return numbers;
}

/// Takes one entry, such as "b[1-2]c[1-2]", from the start of `text`.
Result<Strings> take_host_entry(std::string_view& text, size_t most) {
  if (most == 0) return too_many_hosts();
  Strings names{""};
  while (!text.empty() && text[0] != ',') {
    if (text[0] == ']') return fail("a bracket is closed and was never opened");
    const bool bracket = text[0] == '[';
    const size_t end = bracket ? text.find(']') : std::min(text.find_first_of(",[]"), text.size());
    if (end == std::string_view::npos) return fail("a bracket is never closed");
    const auto pieces = bracket ? expand_host_numbers(text.substr(1, end - 1), most / names.size())
                                : Result<Strings>(Strings{std::string(text.substr(0, end))});
    if (!pieces) return failure_of(pieces);
    text.remove_prefix(bracket ? end + 1 : end);
    Strings longer;
    for (std::string& name : names) {
      for (const std::string& piece : *pieces) {
        if (name.size() + piece.size() > hostlist_limit_name_bytes) {
          return fail("a name is longer than {} bytes", hostlist_limit_name_bytes);
        }
        longer.push_back(pieces->size() == 1 ? std::move(name.append(piece)) : name + piece);
      }
    }
    names = std::move(longer);
  }
  if (names[0].empty()) return fail("a name is empty");
  return names;
}

}  // namespace

Result<Strings> expand_hostlist(std::string_view text) {
  Strings hosts;
  while (true) {
    const auto names = take_host_entry(text, hostlist_limit_hosts - hosts.size());
    if (!names) return failure_of(names);
    append(hosts, *names);
    if (text.empty()) return hosts;
    text.remove_prefix(1);
  }
}

Strings compress_hostlist(const Strings& names) {
  std::set<std::tuple<std::string, size_t, std::string>> sorted;  // The stem, and the digits with their count.
  for (const std::string& name : names) {
    const size_t stem = name.find_last_not_of("0123456789") + 1;
    sorted.emplace(name.substr(0, stem), name.size() - stem, name.substr(stem));
  }
  Strings entries;
  for (auto next = sorted.begin(); next != sorted.end();) {
    const auto& [stem, width, first] = *next;
    std::string last = first;
    for (++next; next != sorted.end() && get<0>(*next) == stem; ++next) {
      const auto number = parse_integer<uint32_t>(last);
      if (!number || get<2>(*next) != formatted("{:0{}}", uint64_t{*number} + 1, width)) break;
      last = get<2>(*next);
    }
    entries.push_back(last == first ? stem + first : formatted("{}[{}-{}]", stem, first, last));
  }
  return entries;
}

Result<std::vector<int>> expand_task_counts(std::string_view text) {
  std::vector<int> counts;
  for (const std::string& field : split(text, ",")) {
    const std::string_view entry = field;
    const size_t repeat_at = entry.find("(x");
    const auto tasks = parse_integer<uint16_t>(entry.substr(0, repeat_at));
    std::optional<size_t> nodes = 1;
    if (repeat_at != std::string_view::npos) {
      nodes =
          entry.ends_with(')') ? parse_integer<size_t>(entry.substr(repeat_at + 2, entry.size() - repeat_at - 3)) : 0;
    }
    if (!tasks || nodes.value_or(0) == 0) return fail("`{}` is not a number of tasks", entry.substr(0, 40));
    if (*nodes > hostlist_limit_hosts - counts.size()) return too_many_hosts();
    counts.insert(counts.end(), *nodes, *tasks);
  }
  return counts;
}

}  // namespace gpuprep
