#include "targets/program.h"

#include "base/secrets.h"

#include "cache/cached_answer.h"
#include "loader/live.h"
#include "packages/gpu_packages.h"
#include "packages/hooks/hooks.h"
#include "packages/inventory_cache.h"
#include "packages/replay.h"
#include "python/distributions.h"
#include "python/path_fix.h"

namespace gpuprep {
namespace {

bool is_python_source(const std::string& path) { return lower(path).ends_with(".py") || path.ends_with(".ipynb"); }

class ProgramFinder {
 public:
  ProgramFinder(Program& program, const Context& context, ObjectCache& cache)
      : program_(program),
        context_(context),
        cache_(cache),
        files_(cache.files()),
        knowledge_(*program.knowledge),
        modules_(knowledge_.all(&PackageData::module)) {}

  void add_live_process(const LiveProcess& live) {
    const ProcessStart running = live_process(cache_);
    program_.start.executable = running.executable;
    for (const PackageData& data : knowledge_.frameworks) {
      // To load a framework's native library is as good as to import it: either way it has looked for the CUDA runtime.
      const auto is_core = [&](const std::string& path) { return Soname(path).stem() == data.libraries.core; };
      if (has(live.imported, data.module) || std::any_of(running.resident.begin(), running.resident.end(), is_core)) {
        program_.imported.push_back(data.name);
      }
    }
    if (!live.python_path) return void(add_native(running.executable, running));
    Python python = live_python(files_, live, modules_);
    add_python(python);
    if (!live.python_executable.empty()) add_editable_installs(live, std::move(python));
    set_late_fixes_apart(live, running.resident);
  }

  Result<void> add_named_program(const Target& target, const Launch& launch) {
    if (!launch.project.empty()) project_directories_ = {launch.project};
    program_.pending_runner = launch.pending;
    program_.python_problem = launch.problem;
    if (!target.python && !(launch.pending.empty() && launch.problem.empty())) return {};
    program_.pending_runner = program_.python_problem = "";
    std::optional<std::string> named = target.python;
    std::optional<std::string> script;
    std::string first = launch.program.empty() ? "" : launch.program.front();
    if (launch.launchers.empty() && !contains(first, "/") && names_local_file(files_, target)) first = "./" + first;
    if (const auto path = find_program(files_, first, launch)) {
      program_.call = python_of_command(files_, *path, launch);
      if (!program_.call && cache_.file(*path).fits()) program_.start.executable = files_.real_path(*path);
    } else if (launch.launchers.empty() && files_.is_directory(first) && !first.empty()) {
      if (launch.program.size() > 1) return fail_as(EINVAL, "{} is a directory, and takes no arguments", first);
      program_.operand = Program::Operand::directory;
      named = named.value_or(files_.normalized(first));
    } else if (launch.launchers.empty() && files_.is_file(first) && is_python_source(first)) {
      program_.operand = Program::Operand::script;
      script = paths::parent(files_.real_path(first));
    } else if (launch.launchers.empty() && !launch.program.empty()) {
      return failure_of(path);
    }
    if (script) project_directories_.push_back(*script);
    if (named) {
      if (files_.is_directory(*named)) project_directories_.push_back(*named);
      const auto python = python_named(files_, *named, context_.environment);
      if (!python) return failure_of(python);
      if (!program_.call || program_.call->executable != *python) program_.call = PythonCall{*python, {}, script};
    } else if (!add_native(program_.start.executable, program_.start) && !program_.call && target.libraries.empty()) {
      program_.only_a_guess = !launch.program.empty() && !script;
      add_likeliest_python(launch, script);
      return {};
    }
    if (program_.call) add_interpreter();
    return {};
  }

  Result<void> add_library(const std::string& name, const Launch& launch) {
    const std::string path = files_.normalized(name);
    const ObjectFile& file = cache_.file(path);
    if (file.error != 0) return fail_system("read the library", name, file.error);
    if (!file.fits())
      return fail_as(EINVAL, "cannot load {}: {}", name, file.elf ? file.elf->problem : "it is not a regular file");
    if (!add_extension(path, launch) && !add_native(path, program_.start))
      return fail_as(EINVAL, "{} neither links CUDA, HIP or a framework's library, nor holds GPU code", name);
    return {};
  }

 private:
  Installation installation() const { return {program_.python.get(), context_.environment, knowledge_, cache_}; }

  void add_editable_installs(const LiveProcess& live, Python python) {
    program_.call = PythonCall{live.python_executable};
    // An editable install is not on `sys.path`. Only the interpreter's finders know where it is.
    const auto unplaced = [&](const Component& component) { return !python.modules.contains(component.data->module); };
    if (std::none_of(program_.frameworks.begin(), program_.frameworks.end(), unplaced)) return;
    if (const auto text = ask_python(files_, context_.spawn, *program_.call, modules_, context_.environment)) {
      python.modules.merge(read_python_answer(files_, *program_.call, *text).python.modules);
      program_.frameworks.clear();
      add_python(std::move(python));
    }
  }

  /// A fix that was written after the process started, or after it imported the framework, comes too late for it.
  void set_late_fixes_apart(const LiveProcess& live, const Strings& resident) {
    const auto is_loaded = [&](const std::string& path) {
      return std::any_of(resident.begin(), resident.end(),
                         [&](const std::string& one) { return files_.real_path(one) == files_.real_path(path); });
    };
    std::erase_if(program_.fix.entries, [&](const FixEntry& entry) {
      const bool is_late =
          !has(live.finders, PathFix::finder) || (has(program_.imported, entry.name) && entry.stale_file.empty() &&
                                                  !std::all_of(entry.preload.begin(), entry.preload.end(), is_loaded));
      if (is_late && entry.stale_file.empty()) program_.late_fixes.push_back(entry.name);
      return is_late;
    });
  }

  void add_python(Python python) {
    read_distributions(python, context_.environment, files_, project_directories_);
    program_.fix = read_path_fix(files_, python);
    program_.interrupted_fix = unfinished_step(files_, python);
    program_.python = std::make_shared<const Python>(std::move(python));
    for (const PackageData& data : knowledge_.frameworks) {
      if (auto component = describe_package(data, installation())) program_.frameworks.push_back(std::move(*component));
    }
    program_.packages =
        describe_gpu_packages(cached_inventory(installation(), context_.outer_cache.value_or(context_.cache)),
                              program_.frameworks, installation());
  }

  /// A library that does not find a framework's by its own search is meant for a Python that has imported that.
  bool add_extension(const std::string& path, const Launch& launch) {
    Loading alone(cache_, knowledge_, program_.start);
    const std::vector<Lookup> lookups = load_native(path, cache_, alone).lookups;
    const auto is_frameworks = [&](const Lookup& lookup) {
      return lookup.state == LibraryState::missing && knowledge_.extended_by(Soname(lookup.name)) != nullptr;
    };
    if (std::none_of(lookups.begin(), lookups.end(), is_frameworks)) return false;
    const Program before = program_;
    if (!program_.python && program_.start.executable.empty()) {
      const auto marker = nearest(files_, paths::parent(path), {"pyvenv.cfg", "conda-meta"});
      if (const auto own = python_named(files_, paths::parent(marker.value_or("/")), context_.environment);
          marker && own) {
        program_.call = PythonCall{*own};
        add_interpreter();
      } else {
        add_likeliest_python(launch, std::nullopt);
      }
      program_.packages.clear();
    }
    auto extension = program_.python ? describe_extension(path, program_.frameworks, installation()) : std::nullopt;
    if (!extension) program_ = before;
    if (extension) program_.packages.push_back(std::move(*extension));
    return extension.has_value();
  }

  bool add_native(const std::string& path, const ProcessStart& start) {
    if (!cache_.file(path).fits()) return false;
    auto component = describe_native(path, Loading(cache_, knowledge_, start), installation());
    if (component) program_.frameworks.push_back(std::move(*component));
    return component.has_value();
  }

  /// The first that has a framework or a package that needs none, or else the first.
  void add_likeliest_python(const Launch& launch, const std::optional<std::string>& script) {
    const Program blank = program_;
    std::optional<Program> first;
    const std::string here = launch.path_of(".");
    for (const std::string& python : likely_pythons(files_, context_.environment, {here, script.value_or(here)})) {
      program_ = blank;
      program_.call = PythonCall{python, {}, script};
      program_.on_path = files_.find_program(paths::name(python), context_.environment) == python;
      add_interpreter();
      if (program_.has_engine()) return;
      if (!first) first = program_;
    }
    program_ = first.value_or(blank);
  }

  void add_interpreter() {
    const PythonCall& call = *program_.call;
    Strings subject{call.executable, script_directory(files_, call, context_.environment)};
    append(subject, call.options);
    append(subject, modules_);
    // Code that runs at start-up may read any variable. These three are the shell's own.
    Environment variables = context_.environment;
    for (const char* name : {"_", "OLDPWD", "SHLVL"}) variables.set(name, std::nullopt);
    variables.set("PWD", files_.working_directory());
    const CachedAnswer cached_answer(context_.cache, files_, "python", subject, variables.entries());
    if (const auto text = cached_answer.find()) return take_answer(read_python_answer(files_, call, *text));

    const auto asked = std::chrono::system_clock::now();
    const auto text = ask_python(files_, context_.spawn, call, modules_, context_.environment, [&] {
      // The cache keeps the files that this reads, and they will be needed.
      std::ignore = LoaderModel(cache_, {call.executable, program_.start.library_path, program_.start.preload});
    });
    if (!text) {
      program_.python_problem = text.error().message;
      return;
    }
    const PythonAnswer answer = read_python_answer(files_, call, *text);
    take_answer(answer);
    const Strings inputs = answer_inputs(files_, call, answer);
    const auto broken = [](const Component& component) { return component.kind == BuildKind::broken; };
    // What a shim or a wrapper script starts, and what would mend a broken install, depends on files that are unknown.
    if (answer.binary == files_.real_path(call.executable) &&
        std::none_of(program_.frameworks.begin(), program_.frameworks.end(), broken) &&
        !changed_since(files_, inputs, asked)) {
      cached_answer.keep(inputs, *text);
    }
  }

  void take_answer(const PythonAnswer& answer) {
    program_.wrapped = answer.library_path != program_.start.library_path;
    program_.start = {answer.binary, answer.library_path, answer.preload};
    // What start-up alone does not account for was loaded by a .pth file or by sitecustomize.
    std::optional<LoaderModel> started;
    for (const std::string& path : answer.libraries) {
      const Soname name(path);
      if (!knowledge_.is_gpu_library(name) && !is_driver(name) && name.stem() != "libstdc++") continue;
      const ObjectFile& file = cache_.file(path);
      if (!started) started.emplace(cache_, program_.start);
      if (file.fits() && !started->loaded_path(file.elf->soname)) program_.start.resident.push_back(path);
    }
    add_python(answer.python);
  }

  Program& program_;
  const Context& context_;
  ObjectCache& cache_;
  const CachedFilesystem& files_;
  const Knowledge& knowledge_;
  Strings modules_;
  Strings project_directories_;
};

}  // namespace

Result<Program> find_program_to_examine(const Target& target, const Launch& launch, const Context& context,
                                        ObjectCache& cache) {
  const auto knowledge = context.knowledge ? context.knowledge : load_knowledge(*context.files, context.environment);
  if (!knowledge) return failure_of(knowledge);
  Program program;
  for (const std::string& name : target.frameworks) {
    const PackageData* data = (*knowledge)->framework(name);
    if (data == nullptr)
      return fail_as(EINVAL, "`{}` is not one of {}", name, join((*knowledge)->all(&PackageData::name), ", "));
    add_once(program.asked, data->name);
  }
  program.knowledge = *knowledge;
  program.start = {"", context.environment.text("LD_LIBRARY_PATH"), context.environment.text("LD_PRELOAD")};
  ProgramFinder finder(program, context, cache);
  if (target.live) {
    finder.add_live_process(*target.live);
  } else if (const auto added = finder.add_named_program(target, launch); !added) {
    return failure_of(added);
  }
  for (const std::string& library : target.libraries) {
    if (const auto added = finder.add_library(library, launch); !added) return failure_of(added);
  }
  return program;
}

Strings run_command_for(const Target& target, const Program& program, const Filesystem& files) {
  if (target.live) return {};
  Strings call{"gpuprep", "run"};
  if (target.python && !target.command.empty()) append(call, {"--python", *target.python});
  for (const std::string& library : target.libraries) append(call, {"--library", library});
  call.emplace_back("--");
  if (!target.command.empty() && program.operand == Program::Operand::command) {
    Strings command = without_arguments(target.command);
    if (!contains(command.front(), "/") && names_local_file(files, target)) command.front().insert(0, "./");
    append(call, command);
  } else if (program.python) {
    const std::string& python = program.python->executable;
    call.push_back(program.on_path ? paths::name(python) : python);
    append(call, program.operand == Program::Operand::script ? without_arguments(target.command) : Strings{"train.py"});
  } else {
    call.emplace_back("./program");
  }
  return call;
}

std::optional<std::string> path_in_environment(const Python& python, const Filesystem& files, const std::string& path) {
  Strings places = python.sites();
  places.push_back(python.prefix);
  for (const std::string& place : places) {
    const std::string real = files.real_path(place);
    std::string inside = path.starts_with(real + "/") ? place + path.substr(real.size()) : path;
    if (python.has_installed(inside)) return inside;
  }
  return std::nullopt;
}

}  // namespace gpuprep
