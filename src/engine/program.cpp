#include "engine/program.h"

#include "loader/live.h"
#include "packages/hooks/hooks.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

class ProgramFinder {
 public:
  ProgramFinder(Program& program, const Context& context, ObjectCache& cache)
      : program_(program), context_(context), cache_(cache), files_(cache.files()), knowledge_(*program.knowledge) {}

  void add_live_process(const LiveProcess& live) {
    const ProcessStart running = live_process(cache_);
    program_.start.executable = running.executable;
    for (const PackageData& data : knowledge_.packages) {
      // To load a framework's native library is as good as to import it: either way it has looked for the CUDA runtime.
      const auto is_core = [&](const std::string& path) { return Soname(path).stem() == data.core_library; };
      if (has(live.imported, data.module) || std::any_of(running.resident.begin(), running.resident.end(), is_core)) {
        program_.imported.push_back(data.name);
      }
    }
    if (live.python_path) return add_python(live_python(files_, live, knowledge_.all(&PackageData::module)));
    add_native(running.executable, running);
  }

  Result<void> add_named_program(const Target& target) {
    const Environment& environment = context_.environment;
    if (!target.command.empty()) {
      const auto path = files_.find_program(target.command[0], environment);
      if (!path) return failure_of(path);
      program_.call = python_of_command(files_, *path, target.command, environment);
      if (!program_.call && cache_.file(*path).fits()) program_.start.executable = files_.real_path(*path);
    }
    if (target.python) {
      const auto named = python_named(files_, *target.python, environment);
      if (!named) return failure_of(named);
      if (!program_.call || program_.call->executable != *named) program_.call = PythonCall{*named};
    } else if (!add_native(program_.start.executable, program_.start) && !program_.call && target.libraries.empty()) {
      if (const auto python = default_python(files_, environment)) program_.call = PythonCall{*python};
      program_.only_a_guess = !target.command.empty();
    }
    if (program_.call) ask_interpreter();
    return {};
  }

  Result<void> add_library(const std::string& name) {
    const std::string path = files_.normalized(name);
    const ObjectFile& file = cache_.file(path);
    if (file.error != 0) return fail_system("read the library", name, file.error);
    if (!file.fits())
      return fail_as(EINVAL, "cannot load {}: {}", name, file.elf ? file.elf->problem : "it is not a regular file");
    if (!add_native(path, program_.start))
      return fail_as(EINVAL, "{} neither links CUDA or a framework's library, nor holds GPU code", name);
    return {};
  }

 private:
  Installation installation() const {
    return {program_.python ? &*program_.python : nullptr, context_.environment, knowledge_, cache_};
  }

  void add_python(Python python) {
    read_distributions(python, context_.environment, files_);
    program_.python = std::move(python);
    for (const PackageData& data : knowledge_.packages) {
      if (auto build = describe_package(data, installation())) program_.builds.push_back(std::move(*build));
    }
  }

  bool add_native(const std::string& path, const ProcessStart& start) {
    if (!cache_.file(path).fits()) return false;
    auto build = describe_native(path, Loading(cache_, knowledge_.nvidia, start), installation());
    if (build) program_.builds.push_back(std::move(*build));
    return build.has_value();
  }

  void ask_interpreter() {
    auto answer =
        ask_python(files_, context_.spawn, *program_.call, knowledge_.all(&PackageData::module), context_.environment);
    if (!answer) {
      program_.python_problem = answer.error().message;
      return;
    }
    program_.wrapped = answer->library_path != program_.start.library_path;
    program_.start = {answer->binary, answer->library_path, answer->preload};
    // What start-up alone does not account for was loaded by a .pth file or by sitecustomize.
    const LoaderModel started(cache_, program_.start);
    for (const std::string& path : answer->libraries) {
      const Soname name(path);
      if (knowledge_.nvidia.library(name) == nullptr && !is_driver(name) && name.stem() != "libstdc++") continue;
      const ObjectFile& file = cache_.file(path);
      if (file.fits() && !started.loaded_path(file.elf->soname)) program_.start.resident.push_back(path);
    }
    add_python(std::move(answer->python));
  }

  Program& program_;
  const Context& context_;
  ObjectCache& cache_;
  const CachedFilesystem& files_;
  const Knowledge& knowledge_;
};

}  // namespace

Result<Program> find_program_to_examine(const Target& target, const Context& context, ObjectCache& cache) {
  const auto knowledge = load_knowledge(*context.files, context.environment);
  if (!knowledge) return failure_of(knowledge);
  for (const std::string& name : target.frameworks) {
    if ((*knowledge)->package(name) != nullptr) continue;
    return fail_as(EINVAL, "`{}` is not one of {}", name, join((*knowledge)->all(&PackageData::name), ", "));
  }
  Program program;
  program.knowledge = *knowledge;
  program.start = {"", context.environment.text("LD_LIBRARY_PATH"), context.environment.text("LD_PRELOAD")};
  ProgramFinder finder(program, context, cache);
  if (target.live) {
    finder.add_live_process(*target.live);
  } else if (const auto added = finder.add_named_program(target); !added) {
    return failure_of(added);
  }
  for (const std::string& library : target.libraries) {
    if (const auto added = finder.add_library(library); !added) return failure_of(added);
  }
  return program;
}

}  // namespace gpuprep
