#include "report/machines.h"

#include "report/doctor.h"
#include "report/other_machine.h"
#include "report/table.h"

namespace gpuprep {
namespace {

std::string cards_of(const Report& report) {
  std::map<std::string, size_t> counts;
  for (const Gpu& gpu : report.host.all_gpus()) ++counts[gpu.name];
  Strings kinds;
  for (const auto& [name, count] : counts) kinds.push_back(count > 1 ? formatted("{} x {}", count, name) : name);
  return kinds.empty() ? "none" : join(kinds, ", ");
}

TableCell verdict_cell(const Report& report, const std::string& name) {
  const Observed* component = report.named(name);
  if (component == nullptr) return {};
  const Verdict verdict = report.verdict_of(*component);
  return {std::string(name_of(verdict)), verdict == Verdict::gpu       ? Tone::good
                                         : verdict == Verdict::unknown ? Tone::warning
                                                                       : Tone::error};
}

TableRow machine_row(const MachineReport& machine, const std::vector<const Observed*>& engines) {
  const Report& report = machine.report;
  TableRow row{{machine.name}, {cards_of(report)}, {report.host.driver_version.value_or("-")}};
  for (const Observed* engine : engines) row.push_back(verdict_cell(report, engine->name));
  Strings ids;
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::info && !finding.ignored) add_once(ids, name_of(finding.id));
  }
  append(row, {{std::to_string(machine.status), machine.status == 0 ? Tone::good : Tone::error}, {join(ids, ", ")}});
  return row;
}

}  // namespace

Result<MachineReports> examine_machines(const DoctorRequest& request, const OtherMachines& machines,
                                        const ExitPolicy& policy, const Context& context) {
  const auto nodes = read_machines(machines, context);
  if (!nodes) return failure_of(nodes);
  std::vector<Node> plain;
  for (const NamedNode& one : *nodes) plain.push_back(one.node);
  return examine_on_each(request, plain, context).map([&](std::vector<Report> examined) {
    MachineReports reports;
    for (Report& report : examined) {
      const int status = apply_exit_policy(policy, report.findings);
      reports.push_back({(*nodes)[reports.size()].name, std::move(report), status});
    }
    return reports;
  });
}

int worst_status(const MachineReports& reports) {
  int worst = 0;
  for (const MachineReport& machine : reports) worst = worst == 1 || machine.status == 0 ? worst : machine.status;
  return worst;
}

std::string render_machines(const MachineReports& reports, const Style& style, bool verbose) {
  const Report& first = reports.front().report;
  const std::vector<const Observed*> engines = first.engines();
  Table table{{"machine", "GPUs", "driver"}};
  for (const Observed* engine : engines) table.headings.push_back(engine->title_and_version());
  append(table.headings, {"status", "findings"});
  std::vector<std::pair<std::string, Strings>> findings;
  bool lacks_driver = false;
  for (const MachineReport& machine : reports) {
    table.rows.push_back(machine_row(machine, engines));
    lacks_driver = lacks_driver || (machine.report.node && !machine.report.node->judges_driver);
    for (const Finding& finding : machine.report.findings) {
      if (finding.severity == Severity::info && !verbose) continue;
      const std::string text = render_finding(finding, style);
      const auto same =
          std::find_if(findings.begin(), findings.end(), [&](const auto& one) { return one.first == text; });
      (same != findings.end() ? *same : findings.emplace_back(text, Strings())).second.push_back(machine.name);
    }
  }
  std::string text = program_lines(first, style);
  text += (text.empty() ? "" : "\n") + render_table(table, style, false);
  if (lacks_driver)
    text +=
        style.paragraph("", "A driver that is not given is not judged; `--against-driver` names one.", 0, Tone::faint);
  Strings heading;
  for (const auto& [finding, names] : findings) {
    text += "\n";
    if (names != heading) text += style.paragraph("", "On " + listing(names) + ":", 2, Tone::strong);
    text += finding;
    heading = names;
  }
  return text;
}

Json machines_json(const MachineReports& reports) {
  Json machines = Json::array();
  for (const MachineReport& machine : reports)
    machines.push_back({{"name", machine.name}, {"status", machine.status}, {"report", report_json(machine.report)}});
  return {{"schema", json_schema}, {"machines", machines}};
}

}  // namespace gpuprep
