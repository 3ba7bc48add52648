// What becomes of a command that is no builtin: another script is entered, a launcher is passed, or a program starts.
#include "scripts/follow.h"

#include "base/encoding.h"
#include "python/discovery.h"
#include "scripts/shell_reader.h"

namespace gpuprep {
namespace {

/// Each start keeps a copy of the variables, so it is made to cost enough that there are at most some thousands.
constexpr size_t start_steps = 500;

bool is_shell(const std::string& path) {
  return has(Strings{"sh", "bash", "dash", "ash", "ksh", "zsh"}, paths::name(path));
}

/// The values of the words that a launcher has left, or has put in their place.
ShellValues values_of(const Strings& texts, const ShellValues& original) {
  std::map<std::string_view, const ShellValue*> doubtful;
  for (const ShellValue& word : original) {
    if (word.doubt) doubtful.emplace(word.text, &word);
  }
  ShellValues values;
  for (const std::string& text : texts) values.push_back(doubtful.contains(text) ? *doubtful[text] : ShellValue{text});
  return values;
}

/// The words after `install`, if the command installs Python packages.
std::optional<Strings> installed_by(const Strings& command) {
  const std::string name = paths::name(command.front());
  const bool is_pip = matches("pip*", name) ||
                      (is_python_name(name) && command.size() > 2 && command[1] == "-m" && command[2] == "pip");
  const bool is_setup = is_python_name(name) && command.size() > 1 && paths::name(command[1]) == "setup.py";
  if (!is_pip && !is_setup && !has(Strings{"uv", "poetry", "pixi", "pdm", "pipenv"}, name)) return std::nullopt;
  const auto verb = std::find_if(command.begin(), command.end(), [](const std::string& word) {
    return has(Strings{"install", "uninstall", "sync", "add", "develop", "run"}, word);
  });
  if (verb == command.end()) return is_pip ? std::optional(Strings()) : std::nullopt;
  if (*verb == "run") return std::nullopt;
  return is_pip && *verb == "install" ? Strings(verb + 1, command.end()) : Strings{"."};
}

}  // namespace

std::optional<Strings> shell_of_script(const Filesystem& files, const std::string& path) {
  const std::string bytes = files.read_start(path, 4096).value_or("");
  if (bytes.starts_with("\177ELF") || !files.is_file(path)) return std::nullopt;
  TextDecoder decoder;
  const std::string start(trim(decoder.feed(bytes)));
  if (start.starts_with("#!")) {
    const Strings interpreter = interpreter_words(files, path, start);
    return !interpreter.empty() && is_shell(interpreter.front()) ? std::optional(interpreter) : std::nullopt;
  }
  const bool is_named_so = matches_any({"*.sh", "*.bash", "*.sbatch", "*.slurm", "*.pbs"}, lower(path));
  return is_named_so || contains("\n" + start, "\n#SBATCH") ? std::optional(Strings{"bash"}) : std::nullopt;
}

FollowedCommand follow_command(const Launch& launch, const ShellHost& host) { return ShellReader(host).follow(launch); }

FollowedCommand ShellReader::follow(const Launch& launch) {
  given_ = launch.environment;
  for (const auto& [name, value] : given_.values()) {
    state_.variables[name] = {{{value}}, true};
    if (name.starts_with("BASH_FUNC_"))
      state_.functions[std::string(trim(name.substr(10), "%()"))] = {nullptr, "", true};
  }
  state_.variables["UID"] = state_.variables["EUID"] = {{{std::to_string(host_.user)}}};
  state_.directory = {files_.normalized(launch.path_of("."))};
  state_.arguments = {{"sh"}};
  ShellValues words;
  for (const std::string& word : launch.program) words.push_back({word});
  try {
    if (!enter(words)) return {{{launch}}, {}, {launch}};
  } catch (const ReadingLimit&) {
    // `spend` has said where.
  }
  if (followed_.last_state.launch.environment.values().empty()) followed_.last_state = start_here({});
  return std::move(followed_);
}

/// Follows a command that only leads to another. Returns false if it is a program in its own right.
bool ShellReader::enter(const ShellValues& words) {
  if (words.empty()) return false;
  const std::string name = paths::name(words.front().text);
  // An interpreter's wrapper is asked what it starts, which no reading could tell as well.
  const bool is_python = is_python_name(name);
  if (is_python && !files_.is_another_system()) return false;
  const auto path = find_on_path(words.front());
  const auto shell =
      path && paths::name(paths::parent(path->text)) != "shims" ? shell_of_script(files_, path->text) : std::nullopt;
  if (is_python && !shell) return false;
  if (is_shell(name)) {
    run_shell(words);
  } else if (name == "sbatch") {
    submit_job(words);
  } else if (const Starter* starter = starter_named(name)) {
    in_subshell([&] {
      frame_.is_subshell = false;
      pass_starter(*starter, words);
    });
  } else if (shell && !has(command_data().containers, name)) {
    ShellValues command = values_of(*shell, {});
    command.push_back(*path);
    command.insert(command.end(), words.begin() + 1, words.end());
    run_shell(command);
  } else {
    return run_conda(words);
  }
  return true;
}

void ShellReader::run_program(const ShellValues& words) {
  spend(state_.variables.size() + words.size());
  const CommandData& data = command_data();
  const std::string name = paths::name(words.front().text);
  if (const auto output = words.front().doubt ? std::nullopt : output_of_utility(words)) {
    print(*output);
    state_.status = {};
    return;
  }
  if (run_module_command(words) || pass_gpuprep(words)) return;
  const bool starts_another =
      (name == "env" && words.size() > 1) || (name == "find" && has(words, ShellValue{"-exec"}));
  if (frame_.purpose == Purpose::setup || (!starts_another && is_utility(name))) {
    print_unknown(name);
    if (has(data.utilities, name)) state_.status = {};
    note_writes(name, words);
    return;
  }
  if (has(data.shell_changers, name)) return lose_track(doubt(say::script::changes_shell(name)));
  if (words.front().doubt && !find_on_path(words.front()) && words.size() > 1) {
    note(words.front().doubt);
    // It may be a launcher, or nothing at all.
    if (find_on_path(words[1])) run_program({words.begin() + 1, words.end()});
    return;
  }
  Launch here{state_.exported(), texts_of(words)};
  here.directory = state_.directory.text == files_.working_directory() ? "" : state_.directory.text;
  if (is_python_name(name) && frame_.here_document != nullptr && (words.size() == 1 || words[1].text == "-"))
    here.program = {words.front().text, "-c", *frame_.here_document};
  // No path leads out of a directory that the script has yet to make.
  for (std::string& word : here.program) {
    if (word.starts_with("../") && !files_.exists(state_.directory.text)) word = path_of(word);
  }
  if (note_install(here.program) || run_conda(words)) return;
  if (has(Strings{"uv", "poetry", "pixi"}, name)) spend(question_steps);
  Launch launch = see_through(std::move(here), files_, host_.spawn);
  const ShellValues left = values_of(launch.program, words);
  const bool has_passed = !launch.launchers.empty() && launch.open && launch.pending.empty() && launch.problem.empty();
  if (has_passed) return in_subshell([&] { run_launched(launch, words); });
  if (!launch.launchers.empty() || !enter(left)) start(std::move(launch), left);
}

/// Runs what a wrapper or a runner starts, with the variables that it gives.
void ShellReader::run_launched(const Launch& launch, const ShellValues& words) {
  frame_.is_subshell = false;
  const Environment before = state_.exported();
  for (const auto& [name, value] : before.values()) {
    if (!launch.environment.get(name)) set(name, {});
  }
  for (const auto& [name, value] : launch.environment.values()) {
    if (before.get(name) != value) set_exported(name, {value, values_of({name + "=" + value}, words).front().doubt});
  }
  if (!launch.directory.empty() && launch.directory != state_.directory.text) builtin_cd({{"cd"}, {launch.directory}});
  run_program(values_of(launch.program, words));
}

/// Returns whether the command is an installer's.
bool ShellReader::note_install(const Strings& command) {
  auto names = installed_by(command);
  if (!names) return false;
  // pip itself is often upgraded first.
  const auto is_tool = [](const std::string& word) {
    return word.starts_with('-') || has(Strings{"pip", "setuptools", "wheel"}, word);
  };
  if (!std::all_of(names->begin(), names->end(), is_tool)) installs_.push_back({frame_.where, *names});
  print_unknown(paths::name(command.front()));
  state_.status = {};
  return true;
}

void ShellReader::start(Launch launch, const ShellValues& words) {
  spend(start_steps + added_paths_.size() + installs_.size());
  const auto path = words.empty() ? std::nullopt : find_on_path(words.front());
  const std::string name = launch.program.empty() ? "" : paths::name(launch.program.front());
  Start& started = followed_.starts.emplace_back(start_here(std::move(launch)));
  if (path && path->doubt) add_once(started.provenance.unfollowed, *path->doubt);
  for (const ShellValue& word : words) {
    const Uncertainty unknown = word.doubt || word.text.starts_with('/') ? word.doubt : state_.directory.doubt;
    if (unknown && &word != words.data()) started.doubtful_words.emplace(word.text, *unknown);
  }
  print_unknown(name);
}

Start ShellReader::start_here(Launch launch) const {
  Start here{std::move(launch), {frame_.where}};
  if (here.launch.program.empty()) {
    here.launch.environment = state_.exported();
    here.launch.directory = state_.directory.text == files_.working_directory() ? "" : state_.directory.text;
  }
  if (state_.doubt) here.provenance.unfollowed = {*state_.doubt};
  for (const auto& [name, variable] : state_.variables) {
    const bool is_inherited = variable.is_exported && !variable.items.empty();
    const Uncertainty unknown = is_inherited ? variable.items.front().doubt : nullptr;
    if (unknown) here.doubtful_variables.emplace(name, *unknown);
    const auto value = here.launch.environment.get(name);
    const bool is_set_here = value != given_.get(name) || (value && !variable.where.file.empty());
    if (is_set_here) here.launch.overridden.push_back(name);
    if (!has(host_.mask_variables, name)) continue;
    // To hide the GPUs on one side of a condition is how a script offers the CPU.
    const bool is_offered = frame_.is_conditional && has(Strings{"", "-1"}, value.value_or("0"));
    if (!unknown && is_set_here) here.provenance.masks.push_back({name, value, variable.where, !is_offered});
    here.launch.environment.set(name, given_.get(name));
  }
  here.provenance.added_paths = added_paths_;
  here.provenance.job = frame_.job;
  here.provenance.is_under_run = is_under_run_;
  here.installs = installs_;
  here.user = frame_.user;
  here.is_followed = true;
  here.provenance.is_remote = frame_.is_remote;
  here.is_incidental = frame_.purpose != Purpose::work;
  return here;
}

void ShellReader::read_startup_files(bool is_bash, bool is_login, bool is_interactive) {
  const std::string home = state_.text_of("HOME");
  const auto read_first_of = [&](const Strings& paths) {
    const auto found = std::find_if(paths.begin(), paths.end(), [&](const auto& path) { return files_.is_file(path); });
    if (found != paths.end()) source(*found, Purpose::setup);
  };
  if (is_login) {
    read_first_of({"/etc/profile"});
    read_first_of(is_bash ? Strings{home + "/.bash_profile", home + "/.bash_login", home + "/.profile"}
                          : Strings{home + "/.profile"});
  } else if (is_interactive && is_bash) {
    read_first_of({"/etc/bash.bashrc"});
    read_first_of({home + "/.bashrc"});
  }
  const std::string named = state_.text_of("BASH_ENV");
  const bool sets_modules_up = matches_any(command_data().module_setup_files, named);
  if (is_bash && !is_interactive && !sets_modules_up && !source_conda_hook(named)) read_first_of({named});
}

/// `words` are a shell's own command line.
void ShellReader::run_shell(const ShellValues& words) {
  std::string options;
  size_t next = 1;
  for (; next < words.size() && matches("[-+]?*", words[next].text) && words[next - 1].text != "--"; ++next) {
    const std::string& word = words[next].text;
    options += word == "--login" ? "l" : word.starts_with("--") ? "" : word;
    if (word == "--rcfile" || word == "--init-file" || (!word.starts_with("--") && word.ends_with('o'))) ++next;
  }
  const bool has_operand = next < words.size();
  const bool has_input = frame_.has_input;
  if (contains(options, "n")) return;
  if (!has_operand && has_input) return note(doubt(say::script::shell_input()));
  in_subshell([&] {
    const bool is_bash = paths::name(words.front().text) != "sh" && paths::name(words.front().text) != "dash";
    const bool is_interactive = !has_operand || contains(options, "i");
    const bool is_command = has_operand && contains(options, "c");
    const ShellVariable user = state_.variables["UID"];
    state_ = state_.for_child();
    state_.variables["UID"] = state_.variables["EUID"] = user;
    state_.variables["OSTYPE"] = {{{"linux-gnu"}}};
    if (is_bash) state_.variables["BASH_VERSION"] = {{{"5"}}};
    if (is_bash) state_.variables["BASH"] = {{{"/bin/bash"}}};
    if (paths::name(files_.real_path(find_on_path(words.front()).value_or(words.front()).text)) == "dash")
      state_.options.insert("dash");
    if (contains(options, "u")) state_.options.insert("u");
    if (is_interactive) state_.options.insert("i");
    if (is_interactive) state_.variables["PS1"] = {{{"$ "}}};
    state_.arguments.assign(
        words.begin() + static_cast<std::ptrdiff_t>(std::min(next + (is_command ? 1 : 0), words.size())), words.end());
    if (state_.arguments.empty()) state_.arguments = {words.front()};
    frame_.is_subshell = frame_.has_input = false;
    frame_.lacks_arguments =
        open_files_.empty() && state_.arguments.size() == 1 && !is_command && !files_.is_another_system();
    const std::string script = has_operand && !is_command ? path_of(words[next].text) : "";
    if (!script.empty()) read_job_request(script, std::nullopt);
    if (frame_.job && frame_.job->where.file == shown_path(files_, script))
      state_.arguments.front().doubt = doubt(say::script::spooled());
    read_startup_files(is_bash, contains(options, "l"), is_interactive);
    if (!has_operand)
      return files_.is_another_system() ? start({}, {})
                                        : note(doubt(say::script::unknown_program(paths::name(words.front().text))));
    if (is_command) {
      builtin_eval({{"eval"}, words[next]});
    } else {
      if (words[next].doubt) lose_track(words[next].doubt);
      source(script, Purpose::work);
    }
    if (!state_.has_ended) followed_.last_state = start_here({});
  });
}

}  // namespace gpuprep
