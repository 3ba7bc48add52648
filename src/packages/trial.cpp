#include "packages/trial.h"

#include <csignal>

#include "knowledge/packages.h"
#include "loader/trace.h"

namespace gpuprep {
namespace {

// The product of two 8x8 matrices of ones is 8s; a 3x3 convolution of ones over 4 channels is 36s. An extension module
// that fails to start may print a message and the real exception, which goes through the hook, and then raise a vague
// one.
constexpr const char* trial_frame = R"python(
import os, sys
def say(key, value):
    os.write(1, ("\ngpuprep-%s %s\n" % (key, " ".join(str(value).split())[:400])).encode("utf-8", "replace"))
def describe(error):
    trace, place = error.__traceback__, ""
    while trace:
        name = trace.tb_frame.f_code.co_filename
        place = place if name.startswith("<") else " (%s:%d)" % (name, trace.tb_lineno)
        trace = trace.tb_next
    return "%s: %s%s" % (type(error).__name__, " ".join(str(error).split())[:240], place)
os.environ.pop("LD_DEBUG", None)
if sys.path and sys.path[0] == "":
    del sys.path[0]
source, last_stage = sys.argv[1:3]
sys.path[:0] = sys.argv[3:]
del sys.argv[1:]
printed, written, scope = [], [""], {}
def write(text, real=sys.stderr.write):
    written[0] = text
    return real(text)
sys.stderr.write = write
sys.excepthook = lambda kind, error, trace: printed.append(
    describe(error) + (", after: " + written[0].strip().split("\n\n")[0][:120] if written[0].strip() else ""))
try:
    exec(source, scope)
    del printed[:]
    if "usable" not in scope or last_stage == "import":
        say("verdict", "gpu")
        os._exit(0)
    say("list", "")
    verdict = "gpu" if scope["usable"]() else "cpu"
    say("count", scope["count"]())
    if verdict == "gpu" and last_stage == "compute" and "compute" in scope:
        say("compute", "")
        results = tuple(float(number) for number in scope["compute"]())
        if results != (8, 36):
            raise ArithmeticError("the GPU computed %s and %s instead of 8 and 36" % results)
    say("verdict", verdict)
except BaseException as error:
    chain = [error]
    while len(chain) < 20 and (chain[-1].__cause__ or chain[-1].__context__):
        chain.append(chain[-1].__cause__ or chain[-1].__context__)
    say("error", describe(error))
    say("first", printed[0] if printed else describe(chain[-1]))
    say("verdict", "fails")
os._exit(0)
)python";

/// The calls that ask for a vendor's library, those that load their callers, and the last, which may have
/// failed.
std::vector<TracedLoad> gpu_loads(const std::vector<TracedOpen>& opens, const Knowledge& knowledge) {
  std::vector<TracedLoad> kept;
  Strings callers;
  const auto matters = [&](const std::string& name) {
    return knowledge.is_gpu_library(Soname(name)) || is_driver(Soname(name)) || has(callers, paths::name(name));
  };
  for (size_t left = opens.size(); left > 0; --left) {
    const TracedOpen& open = opens[left - 1];
    if (!kept.empty() && std::none_of(open.names.begin(), open.names.end(), matters)) continue;
    kept.push_back({open.names.front(), paths::name(open.caller)});
    add_once(callers, kept.back().caller);
  }
  return {kept.rbegin(), kept.rend()};
}

/// A package's starts with the import of its parent, and is no more than imports unless its data says more.
std::string trial_source(const Component& component) {
  if (!component.is_package()) return component.data->trial;
  const auto quoted = [](const std::string& text) {
    std::string digits;
    for (const char c : text) digits += formatted("{:02x}", static_cast<unsigned char>(c));
    return formatted("os.fsdecode(bytes.fromhex('{}'))", digits);
  };
  std::string source = "import ctypes, importlib, os\n";
  if (component.parent) source += formatted("import {}\n", component.parent->data->module);
  for (const std::string& module : component.loads.modules)
    source += formatted("importlib.import_module({})\n", quoted(module));
  for (const std::string& path : component.loads.files) source += formatted("ctypes.CDLL({})\n", quoted(path));
  return source + (component.described ? component.data->trial : "");
}

Strings unloaded_libraries(const LoaderTrace& trace, const Knowledge& knowledge) {
  Strings stems;
  for (const std::string& path : trace.initialized) stems.emplace_back(Soname(path).stem());
  Strings unloaded;
  for (const TracedOpen& open : trace.opens) {
    for (const std::string& name : open.names) {
      const Soname soname(name);
      if (!knowledge.is_gpu_library(soname) || has(stems, soname.stem())) continue;
      stems.emplace_back(soname.stem());
      unloaded.push_back(soname.str());
    }
  }
  return unloaded;
}

}  // namespace

bool has_trial(const Component& component) {
  return component.is_package() ? !component.loads.modules.empty() || !component.loads.files.empty()
                                : !component.data->trial.empty();
}

TrialRun run_trial(const Component& component, const TrialCall& call, const Knowledge& knowledge, const Spawn& spawn) {
  TrialRun run{.trial = {}, .ended_early = true};
  Trial& trial = run.trial;
  Environment environment = call.environment;
  // The GPUs may be someone else's too.
  for (const auto& [name, value] : component.data->variables.growth) environment.set(name, value);
  environment.set(trial_variable, "1");
  environment.set("LD_DEBUG", "files");
  environment.set("LD_DEBUG_OUTPUT", std::nullopt);
  Strings command{call.python.executable};
  append(command, call.python.options);
  append(command, {"-c", trial_frame, trial_source(component),
                   std::string(names_of_values(call.last_stage).at(static_cast<size_t>(call.last_stage)))});
  append(command, call.first_paths);
  const auto child = spawn(command, environment, time_allowed(environment, trial_timeout));
  if (!child) {
    trial.detail = child.error().message;
    return run;
  }
  const Finished finished = (*child)({});
  const auto said = [&](std::string_view key) { return text_after(finished.output, formatted("\ngpuprep-{} ", key)); };
  trial.stage = said("compute") ? Stage::computing : said("list") ? Stage::listing : Stage::importing;
  trial.detail = said("verdict") ? std::string(said("error").value_or("")) : "it " + finished.describe();
  if (finished.timed_out || finished.signal == SIGKILL || finished.signal == SIGTERM) return run;

  run.ended_early = false;
  trial.result = said("verdict") == "gpu"   ? TrialResult::passed
                 : said("verdict") == "cpu" ? TrialResult::no_gpu
                                            : TrialResult::failed;
  trial.gpu_count = parse_integer<int>(said("count").value_or(""));
  if (said("first") != said("error")) trial.first_exception = said("first").value_or("");
  LoaderTrace trace = read_loader_trace(finished.errors);
  if (trial.failed()) {
    trial.loads = gpu_loads(trace.opens, knowledge);
    trial.unloaded = unloaded_libraries(trace, knowledge);
  }
  run.log = trace.other_text + finished.output;
  run.files = std::move(trace.initialized);
  return run;
}

}  // namespace gpuprep
