#include "engine/program.h"

#include "loader/live.h"
#include "packages/framework.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

Strings framework_modules() {
  Strings modules;
  for (const Framework& framework : python_frameworks()) modules.emplace_back(framework.module);
  return modules;
}

const Distribution* wheel_of(const Framework& framework, const Python& python) {
  for (const char* suffix : {"", "-cpu", "-gpu"}) {
    if (const Distribution* package = python.package(std::string(framework.module) + suffix)) return package;
  }
  return nullptr;
}

std::optional<Build> installed_build(const Framework& framework, const Installation& installation) {
  const Python& python = *installation.python;
  const std::string module(framework.module);
  const auto found = python.modules.find(module);
  const Distribution* wheel = wheel_of(framework, python);
  // Python takes any directory of that name for a package, such as the one that an uninstall leaves behind.
  const bool importable = found != python.modules.end() && real_filesystem().exists(found->second + "/__init__.py");
  if (!importable && wheel == nullptr) return std::nullopt;
  Build build;
  build.name = framework.name;
  build.title = framework.title;
  build.path = importable ? found->second : paths::parent(wheel->record) + "/" + module;
  framework.describe(build, installation);
  if (!importable && found != python.modules.end() && real_filesystem().is_file(found->second)) {
    mark_unreadable(build, formatted("`import {}` gets {} instead; rename that file", module, found->second));
  }
  return build;
}

void add_python(Program& subject, Python python, const Environment& environment, FileStore& store) {
  read_packages(python, environment, store);
  subject.python = std::move(python);
  for (const Framework& framework : python_frameworks()) {
    if (auto build = installed_build(framework, {&*subject.python, environment, store})) {
      subject.builds.push_back(std::move(*build));
    }
  }
}

void ask_interpreter(Program& subject, const Environment& environment, FileStore& store) {
  auto child = ask_python(*subject.call, framework_modules(), environment);
  auto answer = child ? read_python_answer(*subject.call, *child) : failure_of(child);
  if (!answer) {
    subject.python_problem = answer.error().message;
    return;
  }
  subject.wrapped = answer->library_path != subject.start.library_path;
  subject.start = {answer->binary, answer->library_path, answer->preload};
  // What start-up alone does not account for was loaded by a .pth file or by sitecustomize.
  const LoaderModel started(store, subject.start);
  for (const std::string& path : answer->gpu_libraries) {
    const StoredFile& file = store.file(path);
    if (file.fits() && !started.loaded_path(file.elf->soname)) subject.start.resident.push_back(path);
  }
  add_python(subject, std::move(answer->python), environment, store);
}

std::optional<Build> native_build(const std::string& path, const ProcessStart& start, const Program& subject,
                                  const Environment& environment, FileStore& store) {
  if (!store.file(path).fits()) return std::nullopt;
  return describe_native(path, Loading(store, start),
                         {subject.python ? &*subject.python : nullptr, environment, store});
}

Result<void> add_library(Program& subject, const std::string& name, const Environment& environment, FileStore& store) {
  const std::string path = real_filesystem().normalized(name);
  const StoredFile& file = store.file(path);
  if (file.error != 0) return fail_system("read the library", name, file.error);
  if (!file.fits()) {
    return fail_as(EINVAL, "cannot load {}: {}", name, file.elf ? file.elf->problem : "it is not a regular file");
  }
  auto build = native_build(path, subject.start, subject, environment, store);
  if (!build) return fail_as(EINVAL, "{} neither links CUDA or libtensorflow, nor holds GPU code", name);
  subject.builds.push_back(std::move(*build));
  return {};
}

void add_live_process(Program& subject, const LiveProcess& live, const Environment& environment, FileStore& store) {
  const std::string program = subject.start.executable = store.real_path("/proc/self/exe");
  if (live.python_path) return add_python(subject, live_python(live, framework_modules()), environment, store);
  if (auto build = native_build(program, live_process(store), subject, environment, store)) {
    subject.builds.push_back(std::move(*build));
  }
}

Result<void> add_named_program(Program& subject, const Target& target, const Environment& environment,
                               FileStore& store) {
  if (!target.command.empty()) {
    const auto path = real_filesystem().find_program(target.command[0], environment);
    if (!path) return fail_system("run", target.command[0], path.error().system_code);
    subject.call = python_of_command(*path, target.command, environment);
    if (!subject.call && store.file(*path).fits()) subject.start.executable = store.real_path(*path);
  }
  if (target.python) {
    const auto named = python_named(*target.python, environment);
    if (!named) return failure_of(named);
    if (!subject.call || subject.call->executable != *named) subject.call = PythonCall{*named};
  } else if (auto build = native_build(subject.start.executable, subject.start, subject, environment, store)) {
    subject.builds.push_back(std::move(*build));
  } else if (!subject.call && target.libraries.empty()) {
    if (const auto python = default_python(environment)) subject.call = PythonCall{*python};
    subject.only_a_guess = !target.command.empty();
  }
  if (subject.call) ask_interpreter(subject, environment, store);
  return {};
}

}  // namespace

Result<Program> find_program_to_examine(const Target& target, const Environment& environment, FileStore& store) {
  Program subject;
  subject.start = {"", environment.text("LD_LIBRARY_PATH"), environment.text("LD_PRELOAD")};
  if (target.live) {
    add_live_process(subject, *target.live, environment, store);
  } else if (const auto added = add_named_program(subject, target, environment, store); !added) {
    return failure_of(added);
  }
  for (const std::string& library : target.libraries) {
    if (const auto added = add_library(subject, library, environment, store); !added) return failure_of(added);
  }
  return subject;
}

}  // namespace gpuprep
