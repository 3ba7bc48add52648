#include "base/secrets.h"
#include "base/units.h"
#include "knowledge/knowledge.h"
#include "report/doctor.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

constexpr size_t label_columns = 8;

std::string labelled_line(const std::string& label, const std::string& text, const Style& style) {
  return style.paragraph(style.paint(Tone::faint, label) + std::string(label_columns - label.size(), ' '), text,
                         label_columns);
}

std::string card_summary(const Gpu& gpu, const Machine& host) {
  Strings parts{gpu.name.empty() ? "unnamed" : gpu.name};
  if (gpu.memory_total_bytes) parts.push_back(format_bytes(*gpu.memory_total_bytes));
  append(parts, backend_of(gpu.vendor()).card_details(gpu, host));
  return join(parts, ", ");
}

/// Like cards with consecutive numbers share a line.
std::string card_lines(const Machine& host, const Style& style) {
  const std::vector<Gpu> gpus = host.all_gpus();
  const auto is_here = [&](Vendor vendor) { return has_gpu(host, vendor); };
  const bool any = std::any_of(all_vendors.begin(), all_vendors.end(), is_here);
  if (gpus.empty()) return labelled_line("GPUs", any ? "none that answers" : "none", style);
  std::string text;
  for (size_t first = 0, last = 0; first < gpus.size(); first = ++last) {
    const std::string summary = card_summary(gpus[first], host);
    while (last + 1 < gpus.size() && card_summary(gpus[last + 1], host) == summary) ++last;
    const auto number = [&](size_t at) { return std::to_string(static_cast<int>(gpus[at].index)); };
    text += labelled_line(first == 0 ? "GPUs" : "",
                          number(first) + (last > first ? "-" + number(last) : "") + ": " + summary, style);
  }
  return text;
}

std::string process_line(const ExaminedProcess& process, const Style& style) {
  const RunningProcess& subject = process.subject;
  const std::string command = shell_command(without_arguments(subject.command));
  return labelled_line("process",
                       subject.pid == process.pid ? formatted("{}: {}", subject.pid, command)
                                                  : formatted("{}, under {}: {}", subject.pid, process.pid, command),
                       style);
}

std::string use_lines(const Report& report, const Style& style) {
  const ExaminedProcess& process = *report.process;
  const bool is_alone = process.count == 1;
  const std::string whole =
      formatted("process {}{}", process.pid, is_alone ? "" : " and its " + counted(process.count - 1, "descendant"));
  if (process.use.is_on_none())
    return style.paragraph("", whole + (is_alone ? " is" : " are") + " on no GPU", 2, Tone::error);
  if (process.use.contexts.empty()) return style.paragraph("", whole + " may or may not be on a GPU", 2, Tone::warning);
  std::string text;
  for (const GpuContext& context : process.use.contexts) {
    std::string line = formatted("process {} {} GPU {}", context.process.pid,
                                 context.process.graphics ? "draws on" : "is on", static_cast<int>(context.index));
    if (context.process.memory_bytes > 0U) line += ", with " + format_bytes(*context.process.memory_bytes);
    for (const Gpu& gpu : report.host.all_gpus()) {
      if (gpu.index == context.index && gpu.utilization_percent)
        line += formatted("; that card's load is {}%", *gpu.utilization_percent);
    }
    text += style.paragraph("", line, 2, Tone::good);
  }
  return text + style.paragraph("  ", "a process that is on a GPU may still do its work on the CPU", 4);
}

std::string heading_lines(const Report& report, const Style& style) {
  std::string text = (report.process ? process_line(report.process.value(), style) : "") + program_lines(report, style);
  if (report.scope == Scope::against && !report.process) text += labelled_line("node", report.host.name, style);
  if (report.scope == Scope::build_only || report.backend == Backend::cpu) {
    return text + labelled_line("driver", "ignored", style);
  }
  Strings drivers;
  for (const Vendor vendor : vendors_present(report.host))
    drivers.push_back(backend_of(vendor).driver_state(report.host));
  return text + labelled_line("driver", join(drivers, "; "), style) + card_lines(report.host, style);
}

std::string verdict_words(const Observed& framework, const Report& report) {
  const Outcome& outcome = report.outcome_of(framework);
  if (outcome.has_unknown_cpu_path()) return "will get no GPU";
  if (outcome.verdict == Verdict::unknown)
    return outcome.is_unobstructed() ? "may or may not get a GPU" : "was not checked";
  if (outcome.verdict == Verdict::cpu) return "will use the CPU";
  const auto count = static_cast<size_t>(outcome.gpu_count.value_or(0));
  if (outcome.verdict == Verdict::fails)
    return count > 0 && outcome.usable.empty() && !framework.quirks.counts_by_nvml && !framework.is_native()
               ? formatted("will list {}, and then fail", counted(count, "GPU"))
               : "will fail";
  if (report.scope == Scope::build_only)
    return report.project ? "is a GPU build, and the file brings its libraries"
                          : "is a GPU build, and its libraries resolve";
  std::string words = (report.process ? "could get " : "will get ") + counted(count, "GPU");
  if (report.node && !report.node->judges_driver) words += ", if the driver suits it";
  if (report.node && !report.node->judges_cards) words += ", if it has code for the card";
  return words;
}

std::string version_words(const Observed& framework) {
  const auto vendor = framework.vendor();
  return vendor ? backend_of(*vendor).build_versions(framework) : "";
}

std::string trial_line(const char* when, const std::optional<JudgedTrial>& trial, const Style& style) {
  if (!trial) return "";
  const char* passed =
      std::array{"was imported", "listed a GPU", "computed on the GPU"}.at(static_cast<size_t>(trial->stage));
  const std::string outcome = trial->passed()                        ? passed
                              : trial->result == TrialResult::no_gpu ? "used the CPU"
                              : trial->result == TrialResult::failed ? "failed"
                                                                     : "gave no answer";
  const std::string held = !trial->held ? "" : *trial->held ? ", as predicted" : ", against the prediction";
  return style.paragraph("  ",
                         formatted("tried {}{}: it {}{}{}", trial->cached ? "earlier " : "", when, outcome, held,
                                   trial->detail.empty() ? "" : " (" + trial->detail + ")"),
                         4);
}

std::string file_lines(const Observed& framework, const Style& style) {
  std::string text;
  const auto add = [&](const std::string& name, Tone tone, const std::string& state, const std::string& path) {
    const std::string padding(std::max<size_t>(name.size(), 24) - name.size() + 2, ' ');
    text += style.paragraph("  " + printable(name) + padding, state, 6, tone);
    if (!path.empty()) text += "      " + style.paint(Tone::faint, path) + "\n";
  };
  for (const Library& library : framework.libraries) {
    const bool found = library.state == LibraryState::found;
    const bool optional = library.need == Need::optional || library.doubt == Doubt::always;
    Strings state{found ? "" : std::string(name_of(library.state)), !found && optional ? "optional" : "",
                  library.file && library.file->version ? library.file->version->str() : "",
                  library.found_by == FoundBy() ? "" : "by " + library.found_by.describe()};
    std::erase(state, "");
    add(library.soname.str(), found || optional ? Tone::plain : Tone::error, join(state, ", "),
        library.file ? library.file->path : "");
  }
  for (const Compiler& compiler : framework.compilers) {
    if (const auto& tool = compiler.tool)
      add(paths::name(tool->path), Tone::plain, "by " + tool->found_by.describe(), tool->path);
  }
  if (!framework.toolchain) return text;
  for (const auto& [name, tool] :
       {std::pair{"ptxas", framework.toolchain->ptxas}, std::pair{"libdevice", framework.toolchain->libdevice}}) {
    const std::string version = tool && tool->version ? tool->version->str() + ", " : "";
    add(name, tool ? Tone::plain : Tone::warning, tool ? version + "by " + tool->found_by.describe() : "missing",
        tool ? tool->path : "");
  }
  return text;
}

std::string framework_lines(const Observed& framework, const Report& report, const Style& style, bool verbose) {
  const Outcome& outcome = report.outcome_of(framework);
  Tone tone = has_error(report.findings) ? Tone::error : Tone::strong;
  if (outcome.verdict == Verdict::gpu) tone = Tone::good;
  if (outcome.verdict == Verdict::unknown) tone = Tone::warning;
  std::string text =
      style.paragraph("", framework.title_and_version() + " " + verdict_words(framework, report), 2, tone);
  if (framework.origin.use == Use::possible) text += style.paragraph("  ", "the program may not use it", 4);
  if (const std::string versions = version_words(framework); !versions.empty())
    text += style.paragraph("  ", versions, 4);
  if (outcome.basis == Basis::untested && outcome.verdict != Verdict::unknown && !framework.is_native() &&
      !framework.is_package() && !report.project)
    text += style.paragraph("  ", "gpuprep has not been tested with this release; `--verify` tries it", 4);
  text += trial_line("as it is", outcome.trial, style) + trial_line("with the repairs", outcome.repaired_trial, style);
  return verbose ? text + file_lines(framework, style) : text;
}

/// A package has lines of its own if it has a fault of its own, or takes the place of a framework.
std::string package_lines(const Report& report, const Style& style, bool verbose) {
  std::string text;
  Strings sound;
  Strings undecided;
  Strings without_gpu;
  for (const Observed& package : report.packages) {
    const auto blames_it = [&](const Finding& finding) {
      return finding.package == package.name && finding.severity != Severity::info;
    };
    if (verbose || (package.standalone && (package.described || !package.origin.transitive)) ||
        std::any_of(report.findings.begin(), report.findings.end(), blames_it)) {
      text += framework_lines(package, report, style, verbose);
    } else {
      const Verdict verdict = report.verdict_of(package);
      (verdict == Verdict::gpu ? sound : verdict == Verdict::unknown ? undecided : without_gpu).push_back(package.name);
    }
  }
  // Those that gpuprep has data on are the ones that users know.
  for (Strings* names : {&sound, &undecided, &without_gpu}) {
    std::stable_partition(names->begin(), names->end(), [&](const std::string& name) {
      return &report.knowledge->package(name) != &report.knowledge->undescribed;
    });
  }
  Strings parts;
  if (!sound.empty()) parts.push_back("no fault in " + listing(sound, 6));
  if (!undecided.empty()) parts.push_back(formatted("could not tell whether {} will get a GPU", listing(undecided, 3)));
  if (!without_gpu.empty())
    parts.push_back(listing(without_gpu, 6) + " will get no GPU, for a cause that lies elsewhere");
  return parts.empty() ? text : text + style.paragraph("", "GPU packages: " + join(parts, "; "), 2);
}

std::string section_words(const SectionName& section) { return formatted("the {} `{}`", section.kind, section.name); }

std::string project_lines(const Report& report, const Style& style) {
  const ProjectFacts& project = *report.project;
  Strings sections;
  for (const SectionName& section : project.sections) sections.push_back(section_words(section));
  std::string file = project.path + (sections.empty() ? "" : ", with " + listing(sections));
  if (!project.other_files.empty()) file += formatted(" (the project also has {})", listing(project.other_files, 4));
  std::string text = labelled_line("file", file, style) +
                     labelled_line("python", report.python->executable + ", " + project.python_origin.str(), style);
  for (const Phrase& assumption : project.assumptions)
    text += labelled_line(&assumption == project.assumptions.data() ? "assumed" : "", assumption.str(), style);
  return text;
}

std::string section_lines(const Report& report, const Style& style) {
  constexpr std::array verdicts{"gets a GPU", "uses the CPU", "fails", "is not checked"};
  std::string text;
  for (const SectionOutcome& outcome : report.sections) {
    Strings clauses;
    for (const auto& [title, verdict] : outcome.verdicts)
      clauses.push_back(title + " " + verdicts.at(static_cast<size_t>(verdict)));
    Strings ids;
    for (const FindingId id : outcome.findings) ids.push_back(name_of(id));
    if (clauses.empty()) clauses.emplace_back("nothing is checked");
    text += style.paragraph("",
                            formatted("With {}, {}{}", section_words(outcome.section), listing(clauses),
                                      ids.empty() ? "" : " (" + join(ids, ", ") + ")"),
                            2);
  }
  return text.empty()
             ? ""
             : "\n" + text +
                   style.paragraph("", "`--extra NAME` gives the whole report on one of these.", 2, Tone::faint);
}

}  // namespace

std::string program_lines(const Report& report, const Style& style) {
  if (report.project) return project_lines(report, style);
  const Provenance& provenance = report.provenance;
  std::string text =
      provenance.start.file.empty() ? "" : labelled_line("started", "at " + provenance.start.str(), style);
  if (report.python)
    text += labelled_line("python", report.python->executable + (report.is_a_guess() ? " (a guess)" : ""), style);
  if (!provenance.scripts.empty()) {
    const std::string unreached =
        provenance.unreached.empty() ? "" : " (which cannot reach " + listing(provenance.unreached, 8, "or") + ")";
    text += labelled_line("script", listing(provenance.scripts, 4) + unreached, style);
  }
  for (const Observed& framework : report.frameworks) {
    if (framework.is_native()) text += labelled_line("program", framework.path, style);
  }
  Strings fixed;
  for (const Observed* one : report.all()) {
    if (report.fix.entry_for(one->name) != nullptr) fixed.push_back(one->title);
  }
  if (!fixed.empty()) text += labelled_line("fix", "in effect for " + listing(fixed), style);
  return text;
}

std::string node_summary(const Report& report) {
  Findings findings = report.findings;
  std::erase_if(findings, [](const Finding& finding) { return finding.ignored || finding.severity == Severity::info; });
  if (findings.empty())
    return formatted("gpuprep: fit for jobs, with {}\n", counted(compute_gpu_count(report.host), "GPU"));
  std::string line =
      formatted("gpuprep: {}{}: {}", has_error(findings) ? "" : "warning: ", name_of(findings.front().id),
                findings.front().message.str());
  if (findings.size() > 1) line += formatted(" (and {} more)", findings.size() - 1);
  std::erase_if(line, [](char c) { return contains("`\"'", {&c, 1}); });
  return printable(line) + "\n";
}

std::string render_report(const Report& report, const Style& style, bool verbose) {
  std::string text = heading_lines(report, style);
  if (report.process) text += "\n" + use_lines(report, style);
  if (!report.all().empty()) text += "\n";
  for (const Observed& framework : report.frameworks) text += framework_lines(framework, report, style, verbose);
  text += package_lines(report, style, verbose);
  for (const Finding& finding : report.findings) {
    if (verbose || !finding.package || finding.severity != Severity::info || finding.repairable)
      text += "\n" + render_finding(finding, style);
  }
  text += section_lines(report, style);
  const auto is_fixable = [](const Finding& finding) { return finding.fixable && finding.severity != Severity::info; };
  if (report.scope == Scope::here && std::any_of(report.findings.begin(), report.findings.end(), is_fixable)) {
    const std::string command = shell_command({"gpuprep", "fix", "--python", report.python->executable});
    text += "\n" + style.paragraph("", formatted("For a cure that lasts, and can be undone: `{}`", command), 2);
  }
  return report.node_check ? text + "\n" + node_summary(report) : text;
}

}  // namespace gpuprep
