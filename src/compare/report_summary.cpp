#include "compare/report_summary.h"

#include <array>
#include <cmath>
#include <map>

#include "base/units.h"

namespace gpuprep {
namespace {

/// Unlike `Json`, it finds a key without a linear search, whatever the input holds.
using SavedJson = nlohmann::json;

/// Variables that differ between like nodes by design. The number of GPUs shown stands for the masks.
constexpr std::array<std::string_view, 9> per_task_variables{"CUDA_VISIBLE_DEVICES",
                                                             "NVIDIA_VISIBLE_DEVICES",
                                                             "ROCR_VISIBLE_DEVICES",
                                                             "HIP_VISIBLE_DEVICES",
                                                             "SLURM",
                                                             "GPUPREP_RANK",
                                                             "GPUPREP_RESERVATION",
                                                             "GPUPREP_SHARES",
                                                             "TF_CONFIG"};

const SavedJson& saved_field(const SavedJson& object, const char* name) {
  static const SavedJson null;
  const auto found = object.find(name);
  return found == object.end() ? null : *found;
}

/// Some tools write every number back with a point.
std::optional<uint64_t> saved_count(const SavedJson& value) {
  const double number = value.is_number() ? value.get<double>() : -1;
  if (number < 0 || number > 0x1p53 || std::trunc(number) != number) return std::nullopt;
  return static_cast<uint64_t>(number);
}

/// Empty for null.
std::string saved_text(const SavedJson& object, const char* name) {
  const SavedJson& value = saved_field(object, name);
  if (value.is_string()) return value.get<std::string>();
  if (const auto count = saved_count(value)) return std::to_string(*count);
  return value.is_null() ? "" : value.dump();
}

std::string card_description(const SavedJson& gpu) {
  Strings details;
  if (const auto bytes = saved_count(saved_field(gpu, "memory_total_bytes"))) details.push_back(format_bytes(*bytes));
  if (const auto capability = saved_text(gpu, "compute_capability"); !capability.empty()) {
    details.push_back("capability " + capability);
  }
  if (const auto mode = saved_text(gpu, "compute_mode"); !mode.empty() && mode != "default") {
    details.push_back(mode + " mode");
  }
  if (saved_field(gpu, "mig_enabled") == true) {
    details.push_back(counted(saved_field(gpu, "mig_instances").size(), "MIG instance"));
  }
  return saved_text(gpu, "name") + (details.empty() ? "" : " (" + join(details, ", ") + ")");
}

void add_fact(ReportSummary& summary, std::string name, std::string value) {
  if (!value.empty()) summary.facts.emplace_back(std::move(name), std::move(value));
}

void summarize_host(const SavedJson& host, ReportSummary& summary) {
  summary.host = saved_text(host, "name");
  add_fact(summary, "driver", saved_text(host, "driver_version"));
  add_fact(summary, "driver's CUDA", saved_text(host, "cuda_version"));
  add_fact(summary, "driver state", saved_text(host, "driver_state"));
  add_fact(summary, "driver error", saved_text(host, "driver_error"));
  add_fact(summary, "driver library", saved_text(host, "driver_library"));
  add_fact(summary, "container", saved_text(host, "container"));
  std::map<std::string, size_t> kinds;
  size_t shown = 0;
  for (const SavedJson& gpu : saved_field(host, "gpus")) {
    ++kinds[card_description(gpu)];
    shown += saved_field(gpu, "cuda_index").is_null() ? 0 : 1;
    for (const SavedJson& instance : saved_field(gpu, "mig_instances")) {
      shown += saved_field(instance, "cuda_index").is_null() ? 0 : 1;
    }
  }
  Strings cards;
  for (const auto& [kind, count] : kinds) cards.push_back(formatted("{} x {}", count, kind));
  add_fact(summary, "GPUs", join(cards, " + "));
  add_fact(summary, "GPUs shown to CUDA", std::to_string(shown));
}

/// "9.3.0 at /lib/libcudnn.so.9", "missing".
std::string file_description(const SavedJson& file) {
  if (!file.is_object()) return file.is_string() ? file.get<std::string>() : "";
  const std::string state = saved_text(file, "state");
  const std::string path = saved_text(file, "path");
  Strings parts{state, saved_text(file, "version"), path.empty() ? "" : "at " + path};
  std::erase(parts, "");
  return join(parts, " ");
}

void summarize_framework(const SavedJson& framework, ReportSummary& summary) {
  const std::string name = saved_text(framework, "name");
  const std::string version = saved_text(framework, "version");
  const std::string verdict = saved_text(framework, "verdict");
  summary.undecided = summary.undecided || verdict == "unknown";
  add_fact(summary, name, version.empty() ? "installed" : version);
  add_fact(summary, name + " verdict", verdict);
  add_fact(summary, name + " GPUs", saved_text(framework, "gpu_count"));
  add_fact(summary, name + " build", saved_text(framework, "build"));
  add_fact(summary, name + " CUDA", saved_text(framework, "cuda_version"));
  add_fact(summary, name + " ptxas", file_description(saved_field(framework, "ptxas")));
  add_fact(summary, name + " libdevice", file_description(saved_field(framework, "libdevice")));
  for (const SavedJson& library : saved_field(framework, "libraries")) {
    add_fact(summary, name + " " + saved_text(library, "soname"), file_description(library));
  }
}

void summarize_variables(const SavedJson& variables, ReportSummary& summary) {
  if (!variables.is_object()) return;
  for (auto entry = variables.begin(); entry != variables.end(); ++entry) {
    const auto is_it = [&](std::string_view start) { return entry.key().starts_with(start); };
    if (!entry->is_string() || std::any_of(per_task_variables.begin(), per_task_variables.end(), is_it)) continue;
    add_fact(summary, "$" + entry.key(), shell_quote(entry->get_ref<const std::string&>()));
  }
}

bool is_list_of(const SavedJson& list, std::initializer_list<const char*> texts) {
  return list.is_array() && std::all_of(list.begin(), list.end(), [&](const SavedJson& item) {
           const auto is_text = [&](const char* name) { return saved_field(item, name).is_string(); };
           return item.is_object() && std::all_of(texts.begin(), texts.end(), is_text);
         });
}

/// A report's members, which may have been parsed in two parts.
struct ReportParts {
  const SavedJson& head;
  const SavedJson& tail;

  const SavedJson& holder(const char* name) const { return tail.contains(name) ? tail : head; }
  const SavedJson& field(const char* name) const { return saved_field(holder(name), name); }
};

Result<void> check_report_shape(const ReportParts& report) {
  const SavedJson& schema = report.field("schema");
  if (schema.is_null() || report.field("frameworks").is_null())
    return fail("is JSON, but not from `gpuprep doctor --json`");
  if (schema != json_schema) return fail("has schema {}, and this gpuprep reads {}", schema.dump(), json_schema);
  const char* fault = !is_list_of(saved_field(report.field("host"), "gpus"), {})     ? "host"
                      : !is_list_of(report.field("frameworks"), {"name", "verdict"}) ? "frameworks"
                      : !is_list_of(report.field("findings"), {"id", "severity"})    ? "findings"
                                                                                     : nullptr;
  if (fault != nullptr) return fail("is a report whose `{}` is damaged", fault);
  return {};
}

Result<ReportSummary> summarize_parts(const ReportParts& report) {
  if (const auto shape = check_report_shape(report); !shape) return failure_of(shape);
  ReportSummary summary;
  add_fact(summary, "scope", saved_text(report.holder("scope"), "scope"));
  summarize_host(report.field("host"), summary);
  add_fact(summary, "python", saved_text(report.holder("python"), "python"));
  summarize_variables(report.field("variables"), summary);
  for (const SavedJson& framework : report.field("frameworks")) summarize_framework(framework, summary);
  for (const SavedJson& entry : report.field("findings")) {
    const SavedFinding& finding = summary.findings.emplace_back(
        SavedFinding{saved_text(entry, "id"), saved_text(entry, "severity"), saved_text(entry, "framework"),
                     saved_text(entry, "message"), saved_field(entry, "repairable") == true});
    summary.has_error = summary.has_error || finding.severity == "error";
    // A message may quote what is proper to one node, so only the id counts.
    const std::string subject = finding.framework.empty() ? "" : " in " + finding.framework;
    add_fact(summary, "finding " + finding.id + subject, finding.severity);
  }
  return summary;
}

}  // namespace

const SavedJson& ReportSummarizer::parsed_tail(std::string_view text) {
  constexpr size_t most_tails = 16;
  if (const auto known = tails_.find(text); known != tails_.end()) return known->second;
  if (tails_.size() == most_tails) tails_.clear();
  SavedJson tail = SavedJson::parse("{" + std::string(text), nullptr, false);
  return tails_.emplace(text, tail.is_object() ? std::move(tail) : SavedJson()).first->second;
}

Result<ReportSummary> ReportSummarizer::summary(std::string_view text) {
  // If both sides of the comma make objects, it lies between the report's own members.
  if (const size_t comma = text.find(R"(,"frameworks":)"); comma != std::string_view::npos) {
    const SavedJson head = SavedJson::parse(std::string(text.substr(0, comma)) + "}", nullptr, false);
    const SavedJson& tail = parsed_tail(text.substr(comma + 1));
    if (head.is_object() && !head.empty() && tail.is_object()) return summarize_parts({head, tail});
  }
  SavedJson report;
  try {
    report = SavedJson::parse(text);
  } catch (const SavedJson::parse_error& error) {
    return fail("is damaged: its JSON goes wrong at byte {}", error.byte);
  } catch (const SavedJson::exception&) {
    return fail("is damaged: its JSON has a number that is too large");
  }
  return summarize_parts({report, SavedJson()});
}

}  // namespace gpuprep
