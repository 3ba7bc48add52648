// Batch jobs, and the commands that start a program for somebody else: `srun`, `mpirun`, `tini`, `gosu`.
#include "images/accounts.h"
#include "python/discovery.h"
#include "scripts/shell_reader.h"
#include "scripts/slurm_directives.h"

namespace gpuprep {

/// `options` are sbatch's, if the command is that.
void ShellReader::read_job_request(const std::string& path, const std::optional<Strings>& options) {
  // Inside a job, a script's directives are comments.
  if (files_.is_another_system() || (!options && (frame_.job || given_.get("SLURM_JOB_ID")))) return;
  const std::string script = files_.read_start(path, shell_script_limit_bytes).value_or("");
  const auto settings = read_sbatch_settings(script, shown_path(files_, path), options, state_.exported());
  if (!settings && !contains(script, "\n#PBS ") && !contains(script, "\n#BSUB ")) return;
  frame_.job = settings ? settings->request : JobRequest{{shown_path(files_, path)}};
  frame_.is_remote = true;
  for (const char* name : {"SLURM_SUBMIT_DIR", "PBS_O_WORKDIR", "LS_SUBCWD"})
    state_.variables[name] = {{state_.directory}, true};
  if (!settings) return;
  const std::optional<bool> is_on_request = host_.slurm_grants_on_request();
  if (is_on_request == false) frame_.job = JobRequest{frame_.job->where};
  frame_.job->gpus_are_managed = is_on_request == true;
  frame_.where = frame_.job->where;
  if (settings->directory) builtin_cd({{"cd"}, {*settings->directory}});
  for (const char* name : {"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH"}) {
    if (const auto value = state_.value_of(name); value && !settings->exports_variables)
      set(name, {{value->text, doubt(say::script::not_exported(name))}});
  }
  for (const auto& [name, value] : settings->variables.values()) set_exported(name, {value});
}

void ShellReader::submit_job(const ShellValues& words) {
  const auto script = std::find_if(words.begin() + 1, words.end(), [&](const ShellValue& word) {
    return shell_of_script(files_, path_of(word.text)).has_value();
  });
  if (script == words.end()) return note(doubt(say::script::submits()));
  in_subshell([&] {
    frame_.is_subshell = false;
    const std::string path = path_of(script->text);
    read_job_request(path, texts_of(ShellValues(words.begin() + 1, script)));
    ShellValues command;
    const Strings shell = *shell_of_script(files_, path);
    for (const std::string& word : shell) command.push_back({word});
    command.push_back({path, script->doubt});
    command.insert(command.end(), script + 1, words.end());
    run_shell(command);
  });
}

/// Their options differ between releases and sites. So the program is taken to be the first word that can be started,
/// except that a utility's name after an option, as in `-p test`, is that option's value.
void ShellReader::pass_starter(const Starter& starter, const ShellValues& words) {
  const CommandData& data = command_data();
  frame_.is_remote = frame_.is_remote || starter.is_remote;
  if (starter.asks_slurm && !frame_.job && !given_.get("SLURM_JOB_ID") && !files_.is_another_system()) {
    frame_.job = read_sbatch_settings("", frame_.where.file, texts_of(words), given_)->request;
    frame_.job->where = frame_.where;
    frame_.job->gpus_are_managed = host_.slurm_grants_on_request() == true;
    if (!frame_.job->gpus_are_managed) frame_.job->asks_for_gpu.reset();
  }
  size_t operands = starter.operands;
  bool names_utility = false;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string& word = words[i].text;
    const std::string& before = words[i - 1].text;
    if (word.starts_with("--container-image")) return start({state_.exported(), {"enroot"}}, {});
    if (word.starts_with("--chdir=")) builtin_cd({{"cd"}, {word.substr(8), words[i].doubt}});
    if (word.starts_with("--export=") && !contains(lower(word), "=all"))
      lose_track(doubt(say::script::not_exported("PATH")));
    for (const std::string& entry :
         word.starts_with("--export=") ? gpuprep::words(word.substr(9), ",") : Strings{before == "-x" ? word : ""}) {
      if (const auto value = text_after(entry, "=", ""))
        set_exported(entry.substr(0, entry.find('=')), {std::string(*value), words[i].doubt});
    }
    if (frame_.job && starter.asks_slurm && has(Strings{"--gres=none", "--gres=gpu:0", "--gpus=0"}, word))
      frame_.job =
          JobRequest{.where = frame_.where, .asks_for_gpu = false, .gpus_are_managed = frame_.job->gpus_are_managed};
    if (word.starts_with('-')) continue;
    if (word == "sudo") return run_program({words.begin() + static_cast<std::ptrdiff_t>(i), words.end()});
    const bool may_be_value = i > 1 && before.starts_with('-') && before != "--" && !contains(before, "=");
    if (operands > 0 && !may_be_value) {
      if (operands-- == starter.operands && starter.changes_user) change_user(words[i]);
      continue;
    }
    names_utility = names_utility || is_utility(word);
    const bool can_start = is_python_name(word) || find_on_path(words[i]) || starter_named(word) != nullptr ||
                           has(data.containers, word) || word == "gpuprep";
    if (can_start && !(may_be_value && is_utility(word)))
      return run_program({words.begin() + static_cast<std::ptrdiff_t>(i), words.end()});
    const bool is_second_value =
        words[i].doubt || parse_integer<int>(word) || (i > 2 && words[i - 2].text.ends_with("mca"));
    if (!may_be_value && !is_second_value) break;
  }
  print_unknown(words.front().text);
  if (!names_utility && frame_.purpose == Purpose::work)
    note(doubt(say::script::unknown_program(paths::name(words.front().text))));
}

/// Returns whether the command is gpuprep's own. What follows `run` or `env` gets its repairs.
bool ShellReader::pass_gpuprep(const ShellValues& words) {
  if (paths::name(words.front().text) != "gpuprep") return false;
  const std::string subcommand = words.size() > 1 ? words[1].text : "";
  const bool was_under_run = std::exchange(is_under_run_, is_under_run_ || subcommand == "env" || subcommand == "run");
  state_.status = {};
  if (subcommand != "run") return true;
  const auto dashes = std::find(words.begin(), words.end(), ShellValue{"--"});
  in_frame([&] { pass_starter({}, {dashes == words.end() ? words.begin() + 1 : dashes, words.end()}); });
  is_under_run_ = was_under_run;
  return true;
}

void ShellReader::change_user(const ShellValue& user) {
  if (user.doubt) return lose_track(user.doubt);
  frame_.user = user.text;
  const auto found = find_user(files_, user.text);
  if (!found) return;
  set_exported("HOME", {found->home});
  state_.variables["UID"] = state_.variables["EUID"] = {{{std::to_string(found->account.user)}}};
}

}  // namespace gpuprep
