#include "compare/comparison.h"

#include <set>

namespace gpuprep {
namespace {

/// Returns a key that is equal for summaries with the same facts, in whatever order.
std::string facts_identity(const ReportSummary& summary) {
  std::vector<std::pair<std::string_view, std::string_view>> facts;
  for (const Property& fact : summary.facts) facts.emplace_back(fact.name, fact.value);
  std::sort(facts.begin(), facts.end());
  facts.erase(std::unique(facts.begin(), facts.end()), facts.end());
  std::string identity;
  for (const auto& [name, value] : facts) {
    for (const std::string_view part : {name, value}) identity.append(std::to_string(part.size())).append(":") += part;
  }
  return identity;
}

/// Joins the values of the facts that share a name, as when one finding is reported twice.
std::map<std::string_view, std::string> values_by_name(const ReportSummary& summary) {
  std::set<std::pair<std::string_view, std::string_view>> facts;
  for (const Property& fact : summary.facts) facts.emplace(fact.name, fact.value);
  std::map<std::string_view, std::string> values;
  for (const auto& [name, value] : facts) {
    std::string& text = values[name];
    text.append(text.empty() ? "" : ", ").append(value);
  }
  return values;
}

std::vector<PropertyDifference> differences_from(const ReportSummary& baseline, const ReportSummary& other) {
  const auto usual = values_by_name(baseline);
  const auto odd = values_by_name(other);
  const auto value_in = [](const auto& values, std::string_view name) {
    return values.contains(name) ? std::optional(values.at(name)) : std::nullopt;
  };
  std::vector<PropertyDifference> differences;
  std::set<std::string_view> seen;
  for (const ReportSummary* summary : {&baseline, &other}) {
    for (const Property& fact : summary->facts) {
      // Where one side lacks a framework altogether, its details are left out.
      if (!seen.insert(fact.name).second ||
          has(baseline.frameworks, fact.framework) != has(other.frameworks, fact.framework))
        continue;
      PropertyDifference difference{fact.kind, fact.name, value_in(odd, fact.name), value_in(usual, fact.name)};
      if (difference.value != difference.baseline) differences.push_back(std::move(difference));
    }
  }
  return differences;
}

}  // namespace

bool Comparison::sound() const {
  return std::all_of(groups.begin(), groups.end(), [](const ReportGroup& group) { return group.summary.sound(); });
}

bool Comparison::passes() const {
  return groups.size() == 1 && sound() && unread_count == 0 && expected.value_or(reports) == reports;
}

bool Comparer::add(const std::string& source, const FoundDocument& document) {
  auto summary =
      document.text.and_then(read_saved_report).map([](const SavedReport& report) { return ReportSummary(report); });
  if (!summary) {
    if (result_.unread_count++ < Comparison::unread_limit) {
      result_.unread.push_back({source, document.line, summary.error().message});
    }
    return false;
  }
  ++result_.reports;
  ReportOrigin origin{summary->host, source, document.line};
  const auto [place, is_new] = group_indexes_.emplace(facts_identity(*summary), result_.groups.size());
  if (is_new) result_.groups.push_back({std::move(*summary), {}});
  result_.groups[place->second].members.push_back(std::move(origin));
  return true;
}

Comparison Comparer::finish(std::optional<size_t> expected) {
  result_.expected = expected;
  // A report that was cut short is noticed only at its input's end.
  for (auto first = result_.unread.begin(); first != result_.unread.end();) {
    const auto last = std::find_if(first, result_.unread.end(), [&](auto& one) { return one.source != first->source; });
    std::stable_sort(first, last, [](const UnreadLine& a, const UnreadLine& b) { return a.line < b.line; });
    first = last;
  }
  std::vector<ReportGroup>& groups = result_.groups;
  std::stable_sort(groups.begin(), groups.end(), [](const ReportGroup& a, const ReportGroup& b) {
    return std::pair(a.members.size(), a.summary.sound()) > std::pair(b.members.size(), b.summary.sound());
  });
  for (size_t i = 1; i < groups.size(); ++i)
    groups[i].differences = differences_from(groups[0].summary, groups[i].summary);
  return std::move(result_);
}

}  // namespace gpuprep
