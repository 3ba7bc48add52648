#include "python/interpreter.h"

#include "base/secrets.h"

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
for module in list(sys.modules.values()):
    say("source", getattr(module, "__dict__", {}).get("__file__") or "")
say("source", getattr(sys.modules.get("site"), "USER_SITE", None) or "")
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

}  // namespace

std::string script_directory(const Filesystem& files, const PythonCall& call, const Environment& environment) {
  const bool safe_path = !environment.text("PYTHONSAFEPATH").empty() && !has(call.options, "-E");
  return call.first_path && !safe_path ? files.normalized(*call.first_path) : "";
}

Result<std::string> ask_python(const Filesystem& files, const Spawn& spawn, const PythonCall& call,
                               const Strings& modules, const Environment& environment,
                               const std::function<void()>& meanwhile) {
  Strings command{call.executable, "-B"};
  append(command, call.options);
  append(command, {"-c", python_question, script_directory(files, call, environment)});
  append(command, modules);
  // This is long enough for a cold start from a busy shared disk.
  const auto child = spawn(command, environment, time_allowed(environment, std::chrono::seconds(20)));
  if (!child && child.error().system_code == runs_nothing) {
    return static_sys_path(files, call, script_directory(files, call, environment), modules, environment)
        .map([](const Strings& fields) {
          return join(fields, {"\0", 1});
        });
  }
  if (!child) return failure_of(child);
  if (meanwhile) meanwhile();
  const Finished finished = (*child)(answer_end);
  const size_t start = finished.output.find(answer_start);
  if (start == std::string::npos || !finished.output.ends_with(answer_end)) {
    const Strings lines = words(finished.errors, "\n");
    const auto fatal = text_after(finished.errors, "Fatal Python error: ");
    const std::string last = fatal ? std::string(*fatal) : lines.empty() ? "" : lines.back();
    return fail("{} {}{}", call.executable,
                finished.exit_status == 0 ? "did not answer as Python does" : finished.describe(),
                last.empty() ? "" : ": " + without_credentials(last).substr(0, 300));
  }
  return finished.output.substr(start + answer_start.size());
}

PythonAnswer read_python_answer(const Filesystem& files, const PythonCall& call, std::string_view text) {
  PythonAnswer answer;
  Python& python = answer.python;
  python.executable = answer.binary = call.executable;
  const Strings fields = split(text, {"\0", 1});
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
    if (key == "source" && !value.empty()) answer.sources.push_back(value);
  }
  return answer;
}

Strings answer_inputs(const CachedFilesystem& files, const PythonCall& call, const PythonAnswer& answer) {
  const std::string bin = paths::parent(call.executable);
  Strings inputs{call.executable, bin + "/pyvenv.cfg", paths::parent(bin) + "/pyvenv.cfg"};
  append(inputs, answer.sources);
  append(inputs, answer.libraries);
  for (const auto& [name, path] : answer.python.modules) inputs.push_back(path + "/__init__.py");
  for (const std::string& directory : answer.python.path) {
    inputs.push_back(directory + "/");
    if (!directory.ends_with("-packages")) continue;  // In other directories, .pth files are models' checkpoints.
    for (const std::string& file : files.glob(directory, "*.pth")) {
      inputs.push_back(file);
      // A directory that is named here joins `sys.path` as soon as it exists.
      for (const std::string& line : words(files.read(file).value_or(""), "\r\n")) {
        if (line.starts_with("import") || line.starts_with('#')) continue;
        inputs.push_back(formatted("{}{}/", line.starts_with('/') ? "" : directory + "/", trim(line)));
      }
    }
  }
  return inputs;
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
