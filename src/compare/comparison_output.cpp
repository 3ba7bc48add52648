#include "compare/comparison.h"

#include <set>

#include "sharing/hostlist.h"

namespace gpuprep {
namespace {

constexpr size_t most_listed_entries = 20;

/// Whether some host's name is in several groups, so that only its file and line tell its reports apart.
bool hosts_are_ambiguous(const Comparison& comparison) {
  std::map<std::string_view, const ReportGroup*> group_of_host;
  for (const ReportGroup& group : comparison.groups) {
    for (const ReportOrigin& member : group.members) {
      if (member.host.empty() || group_of_host.emplace(member.host, &group).first->second != &group) return true;
    }
  }
  return false;
}

std::string group_name(const ReportGroup& group, bool by_origin, bool verbose) {
  Strings names;
  for (const ReportOrigin& member : group.members) {
    const std::string place = member.source == "-" ? formatted("line {}", member.line)
                              : member.line > 1    ? formatted("{}:{}", member.source, member.line)
                                                   : member.source;
    names.push_back(!by_origin ? member.host
                               : (member.host.empty() ? place : formatted("{} ({})", place, member.host)));
  }
  if (!by_origin) names = compress_hostlist(names);
  return listing(names, verbose ? names.size() : 6);
}

std::string comparison_headline(const Comparison& comparison) {
  std::set<std::string_view> hosts;
  for (const ReportGroup& group : comparison.groups) {
    for (const ReportOrigin& member : group.members) hosts.insert(member.host);
  }
  std::string text = counted(comparison.reports, "report");
  if (hosts.size() < comparison.reports) text += " from " + counted(hosts.size(), "host");
  if (comparison.groups.size() > 1) return text + formatted(", of {} kinds", comparison.groups.size());
  if (comparison.reports < 2) return text;
  return text + (comparison.sound() ? ", all alike and sound" : ", all alike");
}

std::string render_group(const ReportGroup& group, const std::string& name, bool is_baseline, const Style& style) {
  const ReportSummary& summary = group.summary;
  const std::string state = summary.has_error   ? style.paint(Tone::error, "has errors")
                            : summary.undecided ? style.paint(Tone::warning, "could not be told")
                                                : style.paint(Tone::good, "sound");
  std::string text =
      formatted("\n{} ({}): {}\n", style.paint(Tone::strong, name), counted(group.members.size(), "report"), state);
  if (is_baseline) text += style.paragraph("  ", summary.description, 4);
  for (const PropertyDifference& difference : group.differences) {
    const std::string absent = difference.kind == Property::Kind::variable ? "unset" : "none";
    // A warning or an error that only this group has is printed in full below.
    const bool is_new_finding = difference.kind == Property::Kind::finding && !difference.baseline;
    if (is_new_finding && difference.value != "info" && difference.value != "info (ignored)") continue;
    text += style.paragraph(
        "  " + style.paint(Tone::info, difference.name + ":") + " ",
        formatted("{} instead of {}", difference.value.value_or(absent), difference.baseline.value_or(absent)), 4);
  }
  for (const SavedReport::Finding& finding : summary.findings) {
    if (finding.severity == "info") continue;
    const std::string label = formatted("{}[{}]{}", finding.severity, finding.id, finding.ignored ? " (ignored)" : "");
    text += style.paragraph("  " + style.paint(finding.severity == "error" ? Tone::error : Tone::warning, label) + ": ",
                            finding.message + (finding.repairable ? " (`gpuprep run` repairs this)" : ""), 4);
  }
  return text;
}

Json group_json(const ReportGroup& group) {
  Json json;
  json["count"] = group.members.size();
  json["sound"] = group.summary.sound();
  for (const ReportOrigin& member : group.members) {
    json["reports"].push_back({{"host", or_null(member.host)}, {"source", member.source}, {"line", member.line}});
  }
  json["differences"] = Json::array();
  for (const PropertyDifference& difference : group.differences) {
    json["differences"].push_back(
        {{"name", difference.name}, {"value", or_null(difference.value)}, {"baseline", or_null(difference.baseline)}});
  }
  json["findings"] = Json::array();
  for (const SavedReport::Finding& finding : group.summary.findings) {
    json["findings"].push_back({{"id", finding.id},
                                {"severity", finding.severity},
                                {"framework", or_null(finding.framework)},
                                {"package", or_null(finding.package)},
                                {"repairable", finding.repairable},
                                {"ignored", finding.ignored},
                                {"message", finding.message}});
  }
  return json;
}

}  // namespace

std::string render_comparison(const Comparison& comparison, const Style& style, bool verbose) {
  std::string text =
      style.paragraph("", comparison_headline(comparison), 2, comparison.passes() ? Tone::good : Tone::strong);
  const size_t expected = comparison.expected.value_or(comparison.reports);
  if (expected != comparison.reports) {
    text += style.paragraph("",
                            expected > comparison.reports
                                ? formatted("{} of {} did not answer", comparison.missing(), expected)
                                : formatted("{} more than the {} expected", comparison.reports - expected, expected),
                            2, Tone::error);
  }
  const size_t most = verbose ? SIZE_MAX : most_listed_entries;
  const bool by_origin = hosts_are_ambiguous(comparison);
  for (size_t i = 0; i < std::min(comparison.groups.size(), most); ++i) {
    text += render_group(comparison.groups[i], group_name(comparison.groups[i], by_origin, verbose), i == 0, style);
  }
  if (comparison.groups.size() > most)
    text += formatted("\nand {} more kinds; see -v\n", comparison.groups.size() - most);
  if (comparison.unread_count > 0) text += "\n" + style.paint(Tone::error, "not read:") + "\n";
  const size_t named = std::min(comparison.unread.size(), most);
  for (size_t i = 0; i < named; ++i) {
    const UnreadLine& unread = comparison.unread[i];
    const std::string source = unread.source == "-" ? "" : unread.source + ", ";
    text += "  " + printable(formatted("{}line {} {}", source, unread.line, unread.problem)) + "\n";
  }
  if (comparison.unread_count > named) text += formatted("  and {} more\n", comparison.unread_count - named);
  return text;
}

Json comparison_json(const Comparison& comparison) {
  Json json;
  json["schema"] = json_schema;
  json["alike"] = comparison.groups.size() == 1;
  json["sound"] = comparison.reports > 0 && comparison.sound();
  json["reports"] = comparison.reports;
  json["expected"] = or_null(comparison.expected);
  json["missing"] = comparison.expected ? Json(comparison.missing()) : Json();
  json["groups"] = Json::array();
  for (const ReportGroup& group : comparison.groups) json["groups"].push_back(group_json(group));
  json["unread_count"] = comparison.unread_count;
  json["unread"] = Json::array();
  for (const UnreadLine& unread : comparison.unread) {
    json["unread"].push_back({{"source", unread.source}, {"line", unread.line}, {"problem", unread.problem}});
  }
  return json;
}

}  // namespace gpuprep
