#include "python/interpreter.h"

namespace gpuprep {
namespace {

constexpr std::string_view answer_start{"\0gpuprep\0", 9};
constexpr std::string_view answer_end{"\0end\0\0", 6};

// Imports nothing that start-up has not loaded, and asks the interpreter's own finders, which know editable installs.
// It also runs under Python 2, where it finds nothing.
constexpr const char* python_question = R"(
import sys, posix
if sys.path and sys.path[0] == "":
    del sys.path[0]
if sys.argv[1]:
    sys.path.insert(0, sys.argv[1])
out = [b"", b"gpuprep"]
def say(key, value):
    if not isinstance(value, bytes):
        value = value.encode(sys.getfilesystemencoding(), "surrogateescape")
    out.extend([key.encode(), value])
def read(name):
    try:
        with open("/proc/self/" + name, "rb") as file:
            return file.read()
    except EnvironmentError:
        return b""
say("executable", sys.executable or "")
say("prefix", sys.prefix)
say("base_prefix", getattr(sys, "base_prefix", sys.prefix))
for entry in sys.path:
    say("path", entry or ".")
for name in sys.argv[2:]:
    for finder in sys.meta_path:
        spec = finder.find_spec(name, None) if hasattr(finder, "find_spec") else None
        if spec:
            places = list(spec.submodule_search_locations or [spec.origin])
            say("module", name + "=" + places[0])
            break
try:
    say("binary", posix.readlink("/proc/self/exe"))
except EnvironmentError:
    pass
started_with = read("environ") or b"\0".join(k + b"=" + v for k, v in posix.environ.items())
for entry in started_with.split(b"\0"):
    if entry.startswith(b"LD_"):
        say("variable", entry)
for line in read("maps").splitlines():
    if b" 00000000 " in line and b"/lib" in line:
        say("mapped", line[line.index(b"/"):])
answer = b"\0".join(out + [b"end", b"", b""])
while answer:
    answer = answer[posix.write(1, answer):]
posix._exit(0)
)";

bool is_python_name(const std::string& path) {
  const std::string name = paths::name(path);
  const size_t end = name.starts_with("python") ? 6 : name.starts_with("pypy") ? 4 : 0;
  return end > 0 && name.find_first_not_of("0123456789.tdm", end) == std::string::npos;
}

/// Reads the interpreter's own options, up to the script.
PythonCall parse_python_call(const Filesystem& files, const std::string& executable, const Strings& arguments) {
  PythonCall call{executable, {}, "."};
  for (size_t i = 0; i < arguments.size() && arguments[i] != "-"; ++i) {
    const std::string& argument = arguments[i];
    if (!argument.starts_with('-')) {
      const std::string script = files.real_path(argument);
      call.first_path = files.is_directory(script) ? script : paths::parent(script);
      break;
    }
    if (argument.starts_with("--")) {
      i += argument == "--check-hash-based-pycs" ? 1 : 0;
      continue;
    }
    const size_t valued = std::min(argument.find_first_of("cmWX"), argument.size());
    for (const char letter : argument.substr(0, valued)) {
      if (contains("EIPsS", std::string_view(&letter, 1))) call.options.push_back({'-', letter});
    }
    if (valued < argument.size() && (argument[valued] == 'c' || argument[valued] == 'm')) break;
    i += valued + 1 == argument.size() ? 1 : 0;
  }
  if (has(call.options, "-I") || has(call.options, "-P")) call.first_path.reset();
  return call;
}

/// The words of a script's `#!` line, seen through `env` and through the /bin/sh launcher that pip writes for long
/// paths.
Strings script_interpreter(const Filesystem& files, const std::string& path) {
  const std::string start = files.read_start(path, 4096).value_or("");
  if (!start.starts_with("#!")) return {};
  if (const auto line = text_after(start, "\n'''exec' ")) {
    std::string program(trim(line->substr(0, line->find(" \"$0\"")), "'\""));
    if (contains(program, "$(dirname"))
      program = paths::parent(files.real_path(path)) + "/" + std::string(trim(paths::name(program), "'\""));
    return {program};
  }
  Strings parts = words(*text_after(start, "#!"));
  if (!parts.empty() && paths::name(parts[0]) == "env") {
    parts.erase(parts.begin(), std::find_if(parts.begin() + 1, parts.end(), [](const std::string& word) {
                  return !word.starts_with('-') && !contains(word, "=");
                }));
  }
  return parts;
}

}  // namespace

std::optional<PythonCall> python_of_command(const Filesystem& files, const std::string& path, const Strings& command,
                                            const Environment& environment) {
  if (is_python_name(path) || is_python_name(files.real_path(path))) {
    return parse_python_call(files, files.normalized(path), {command.begin() + 1, command.end()});
  }
  Strings parts = script_interpreter(files, path);
  if (parts.empty() || !is_python_name(parts[0])) return std::nullopt;
  const auto executable = files.find_program(parts[0], environment);
  if (!executable) return std::nullopt;
  parts.push_back(path);
  return parse_python_call(files, files.normalized(*executable), {parts.begin() + 1, parts.end()});
}

Result<std::string> python_named(const Filesystem& files, const std::string& name, const Environment& environment) {
  if (files.is_directory(name)) {
    for (const char* inside : {"/bin/python", "/bin/python3", "/python", "/python3"}) {
      if (files.is_executable(name + inside)) return files.normalized(name + inside);
    }
    // A directory that merely shares a command's name gives way to the command.
    if (contains(name, "/") || !files.find_program(name, environment))
      return fail("the folder {} holds no working bin/python", name);
  }
  const auto found = files.find_program(name, environment);
  if (!found) return fail_system("run the interpreter", name, found.error().system_code);
  return files.normalized(*found);
}

std::optional<std::string> default_python(const Filesystem& files, const Environment& environment) {
  for (const std::string& directory : words(environment.get("PATH").value_or("/usr/bin:/bin"), ":")) {
    for (const char* name : {"/python", "/python3"}) {
      if (files.is_executable(directory + name)) return files.normalized(directory + name);
    }
  }
  return std::nullopt;
}

Result<PythonAnswer> ask_python(const Filesystem& files, const Spawn& spawn, const PythonCall& call,
                                const Strings& modules, const Environment& environment) {
  const bool safe_path = !environment.text("PYTHONSAFEPATH").empty() && !has(call.options, "-E");
  Strings command{call.executable, "-B"};
  append(command, call.options);
  append(command, {"-c", python_question, call.first_path && !safe_path ? files.normalized(*call.first_path) : ""});
  append(command, modules);
  // Long enough for a cold start from a busy shared disk.
  const auto child = spawn(command, environment, time_allowed(environment, std::chrono::seconds(20)));
  if (!child) return failure_of(child);
  const Finished finished = (*child)(answer_end);
  const size_t start = finished.output.find(answer_start);
  if (start == std::string::npos || !finished.output.ends_with(answer_end)) {
    const Strings lines = words(finished.errors, "\n");
    const auto fatal = text_after(finished.errors, "Fatal Python error: ");
    const std::string last = fatal ? std::string(*fatal) : lines.empty() ? "" : lines.back();
    return fail("{} {}{}", call.executable,
                finished.exit_status == 0 ? "did not answer as Python does" : finished.describe(),
                last.empty() ? "" : ": " + last.substr(0, 300));
  }
  PythonAnswer answer;
  Python& python = answer.python;
  python.executable = answer.binary = call.executable;
  const Strings fields = split(std::string_view(finished.output).substr(start + answer_start.size()), {"\0", 1});
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    const std::string& key = fields[i];
    const std::string& value = fields[i + 1];
    const std::string name = value.substr(0, value.find('='));
    const std::string assigned = value.substr(std::min(name.size() + 1, value.size()));
    if (key == "executable" && !value.empty()) python.executable = value;
    if (key == "prefix") python.prefix = value;
    if (key == "base_prefix") python.base_prefix = value;
    if (key == "path") python.path.push_back(files.normalized(value));
    if (key == "module") python.modules[name] = files.normalized(assigned);
    if (key == "binary") answer.binary = value;
    if (key == "variable" && name == "LD_LIBRARY_PATH") answer.library_path = assigned;
    if (key == "variable" && name == "LD_PRELOAD") answer.preload = assigned;
    if (key == "mapped") add_once(answer.libraries, value);
  }
  return answer;
}

Python live_python(const Filesystem& files, const LiveProcess& live, const Strings& modules) {
  Python python;
  python.prefix = python.base_prefix = live.python_prefix;
  python.executable = live.python_executable.empty() ? live.python_prefix + "/bin/python3" : live.python_executable;
  for (const std::string& entry : live.python_path.value_or(Strings()))
    python.path.push_back(files.normalized(entry.empty() ? "." : entry));
  // As Python does, a package anywhere on the path comes before a mere directory of that name.
  for (const char* mark : {"/__init__.py", "/"}) {
    for (const std::string& module : modules) {
      for (const std::string& directory : python.path) {
        if (python.modules.contains(module)) break;
        if (files.exists(directory + "/" + module + mark)) python.modules[module] = directory + "/" + module;
      }
    }
  }
  return python;
}

}  // namespace gpuprep
