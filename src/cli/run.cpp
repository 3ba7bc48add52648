#include "cli/commands.h"
#include "fs/real.h"
#include "launch/exec.h"
#include "launch/policy.h"
#include "launch/supervisor.h"
#include "logs/rank_causes.h"
#include "logs/reader.h"
#include "report/explanation.h"
#include "report/shell.h"

namespace gpuprep {
namespace {

std::string log_epilogue(const Ending& ending, const KnowledgeFiles& files, const Report& report,
                         const Console& console) {
  std::string text = console.verbose() ? console.saying(describe_dropped(ending.dropped)) : "";
  if (!ending.failed || console.quiet()) return text;
  const auto explanation =
      read_log_knowledge(files).and_then([&](const LogKnowledge& known) { return explain_log(ending.log, known); });
  const auto cause = explanation ? likeliest_cause(*explanation, report) : std::nullopt;
  if (!cause) return text;
  return text + console.saying("the command failed, and its log shows a known fault. The likeliest cause here:") +
         render_finding(*cause, console.error_style());
}

/// Makes the plan's changes to `environment`. One that a launcher would undo is made by `env`, just before the program.
Strings command_under(const Plan& plan, const Launch& launch, const Strings& command, Environment& environment) {
  Strings words;
  for (const auto& [name, value, reason] : plan.changes) {
    if (launch.open && launch.overrides(name)) {
      words.insert(value ? words.end() : words.begin(), value ? name + "=" + *value : "--unset=" + name);
    } else {
      environment.set(name, value);
    }
  }
  if (words.empty()) return command;
  words.insert(words.begin(), "/usr/bin/env");
  return launch.with(words);
}

/// Lets the runner make its environment first, as the user asked, and then start gpuprep inside it.
Strings deferred_command(const Invocation& invocation, const Launch& launch, const Context& context) {
  Strings again{context.files->real_path(context.helper)};
  append(again, invocation.own_arguments);
  if (again.back() != "--") again.emplace_back("--");
  return launch.with(again);
}

}  // namespace

void announce(const SetupResult& setup, const Console& console) {
  if (setup.refusal) {
    console.show(setup.obstacles);
    console.say("error: " + *setup.refusal +
                " (`gpuprep run --backend cpu` uses the CPU; `--no-check` starts it regardless)");
    return;
  }
  if (console.verbose()) {
    Findings findings = setup.report.findings;
    std::erase_if(findings,
                  [](const Finding& finding) { return finding.repairable || finding.severity == Severity::info; });
    console.show(findings);
    Console::print_error(render_plan(setup.plan, console.error_style()));
  }
  if (!setup.guess.empty() && !console.quiet()) console.say(setup.guess);
  // Even under -q: a program never falls back to the CPU in silence.
  for (const std::string& notice : setup.notices) console.say(notice);
}

Result<int> run_command(const Invocation& invocation, const Context& context, const Console& console) {
  const Strings& command = invocation.request.target.command;
  const auto cannot_start = [&](const Error& error) {
    console.say("error: " + error.message);
    return start_failure_status(error);
  };
  if (const auto found = real_filesystem().find_program(command[0], context.environment); !found)
    return cannot_start(found.error());
  const auto files = KnowledgeFiles::find(real_filesystem(), context.environment);
  if (!files) return failure_of(files);
  // The filter reads them in another process, too late to keep the command from starting.
  if (files->has_site_files()) {
    if (const auto valid = read_log_knowledge(*files); !valid) return failure_of(valid);
  }
  const Launch launch = see_through(command, context.environment, *context.files, context.spawn);
  if (!launch.pending.empty() && launch.open && !invocation.request.dry_run)
    return cannot_start(exec_command(deferred_command(invocation, launch, context), context.environment));
  const auto setup = prepare(invocation.request, launch, context);
  if (!setup) return failure_of(setup);
  announce(*setup, console);
  if (setup->refusal) return status_refused;
  Environment environment = context.environment;
  const Strings started = command_under(setup->plan, launch, command, environment);
  if (invocation.request.dry_run) {
    const Style& style = console.output_style();
    return Console::print(render_plan(setup->plan, style) + style.paint(Tone::info, "run") + " " +
                          printable(shell_command(started)) + "\n")
        .map([] { return 0; });
  }
  Supervision supervision;
  supervision.filter_logs =
      invocation.clean_logs && worth_filtering(launch.open ? launch.program : command, setup->report);
  supervision.knowledge = *files;
  supervision.epilogue = [&](const Ending& ending) { return log_epilogue(ending, *files, setup->report, console); };
  return cannot_start(supervise(started, environment, setup->lease, supervision));
}

}  // namespace gpuprep
