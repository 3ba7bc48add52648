#include "engine/examination.h"

#include "knowledge/clusters.h"
#include "loader/live.h"
#include "packages/replay.h"
#include "packages/run_time.h"
#include "rules/diagnose.h"
#include "rules/rules.h"

namespace gpuprep {
namespace {

/// Stands for the link directory while its content, and so its name, is still open. Nothing can exist there.
constexpr const char* planned_path = "/proc/self/links";

/// A library that is tried only during the import can no longer be given to a process that has imported the framework.
void pin_library_tried_once(Observed& framework) {
  for (Library& library : framework.libraries) {
    if (library.soname.stem() == framework.quirks.tries_once) library.resident = true;
  }
}

/// The node's findings of its own machine, as against those of the program that was examined there.
Findings host_findings_of(const SavedReport& saved) {
  using enum FindingId;
  Findings findings;
  for (const SavedReport::Finding& one : saved.findings) {
    const auto id = finding_id_named(one.id);
    if (!id || !one.framework.empty() || !one.package.empty() ||
        has(std::array{no_framework, interpreter_unusable, fix_stale, fix_interrupted, mixed_cuda_packages,
                       frameworks_conflict},
            *id))
      continue;
    const Severity severity = one.severity == "error"     ? Severity::error
                              : one.severity == "warning" ? Severity::warning
                                                          : Severity::info;
    Finding& finding = findings.emplace_back(Finding{*id, severity, one.message, one.notes});
    for (const std::string& line : one.help) finding.remedies.push_back(manual(line));
  }
  return findings;
}

/// Whether its process is modelled, so that a package can be loaded into it.
bool is_importable(const Observed& framework) {
  const auto stops = [](const Library& one) { return one.state != LibraryState::found && one.need == Need::start; };
  return (framework.vendor() || framework.kind == BuildKind::cpu) &&
         std::none_of(framework.libraries.begin(), framework.libraries.end(), stops);
}

bool loads_other_files(const Loading& one, const Loading& other, ObjectCache& cache) {
  return std::any_of(one.paths().begin(), one.paths().end(), [&](const auto& entry) {
    const auto twin = other.paths().find(entry.first);
    return twin != other.paths().end() && &cache.file(twin->second) != &cache.file(entry.second);
  });
}

}  // namespace

Examination::Examination(const DoctorRequest& request, const Context& context, const Program& program,
                         ObjectCache& cache, Drivers& drivers)
    : request_(&request),
      context_(&context),
      program_(&program),
      cache_(&cache),
      drivers_(&drivers),
      identifier_(cache, program.knowledge->nvidia, program.python.get(),
                  [&context](const std::string& path, const std::string& function) {
                    return probe_number(context, path, function);
                  }),
      toolchains_(cache.files(), context.spawn),
      hip_runtimes_(context, cache),
      toolkits_(installation(), identifier_) {}

Report Examination::blank_report() const {
  Report report;
  report.knowledge = program_->knowledge;
  report.scope = request_->scope;
  report.backend = request_->backend;
  report.python = program_->python;
  report.fix = program_->fix;
  report.interrupted_fix = program_->interrupted_fix;
  report.python_problem = program_->python_problem;
  report.pending_runner = program_->pending_runner;
  const Environment& here = context_->environment;
  const Environment& grant = request_->saved ? request_->saved->variables : here;
  // A saved host brings its own grant. An override goes with the program, unless only the host has one.
  for (const auto& [name, value] : grant.values()) {
    if (is_runtime_variable(name)) report.variables.set(name, value);
  }
  for (const std::string& name : code_variables(here, *report.knowledge)) report.variables.set(name, here.get(name));
  for (const Scheduler& one : cluster_data().schedulers) report.variables.set(one.job, grant.get(one.job));
  for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD", tunables_variable})
    report.variables.set(name, here.get(name));
  for (const Vendor vendor : all_vendors) {
    const std::string name(traits_of(vendor).home_variable);
    report.variables.set(name, here.get(name));
  }
  for (const PackageData& data : report.knowledge->frameworks) {
    for (const std::string& name : data.variables.reported) report.variables.set(name, here.get(name));
  }
  for (const Component& component : program_->frameworks) {
    for (const std::string& name :
         {component.quirks.cards.multiprocessors_variable, component.quirks.ptxas.directory_variable}) {
      report.variables.set(name, here.get(name));
    }
  }
  for (const Component& package : program_->packages) {
    for (const std::string& name : package.data->variables.reported) report.variables.set(name, here.get(name));
  }
  const auto& saved = request_->saved;
  report.host = saved ? saved->host : drivers_->host();
  if (saved && !saved->whole_host && saved->host.cuda.devices.empty())
    report.saved_host_findings = host_findings_of(*saved);
  return report;
}

Strings Examination::load_order(const Repair& repair, bool everything) const {
  Strings order;
  Strings begun;
  const std::function<void(const std::string&)> visit = [&](const std::string& path) {
    if (has(begun, path) || !cache_->file(path).fits()) return;
    begun.push_back(path);
    for (const std::string& name : cache_->file(path).elf->needed) {
      const auto link = repair.links.find(name);
      const auto usual = usual_paths_.find(Soname(name));
      const std::string beside = formatted("{}/{}", paths::parent(path), name);
      // Loading early would settle on the system's C++ runtime, where the framework has a newer one of its own.
      const bool matters = program_->knowledge->is_gpu_library(Soname(name)) ||
                           has(Strings{"libstdc++", "libgcc_s", "libz"}, Soname(name).stem());
      if (link != repair.links.end()) {
        visit(link->second.target);
      } else if (program_->knowledge->needs_its_neighbours(Soname(path)) && matters && cache_->file(beside).fits()) {
        visit(beside);
      } else if (matters && usual != usual_paths_.end()) {
        visit(usual->second);
      }
    }
    order.push_back(path);
  };
  for (const auto& [name, link] : repair.links) {
    if (everything ? !contains(name, "/") : repair.by_full_path.contains(name)) visit(link.target);
  }
  return order;
}

std::string Examination::tunables_under(const Repair& repair) const {
  for (const VariableChange& change : repair.variables) {
    if (change.name == tunables_variable) return *change.value;
  }
  return context_->environment.text(tunables_variable);
}

Loading Examination::start_process(const Repair& repair, bool running, LinkDirectory& directory) {
  ProcessStart start = running ? live_process(*cache_) : program_->start;
  if (!running) start.tunables = tunables_under(repair);
  directory.path = planned_path;
  for (const auto& [name, link] : repair.links) {
    if (!contains(name, "/")) directory.links.push_back(link);
  }
  const bool by_full_path = running || repair.preloads_all;
  if (!by_full_path && !program_->wrapped && !directory.links.empty()) {
    start.planned_directory = directory.path;
    start.planned_links = directory.links;
    start.library_path = directory.path + (start.library_path.empty() ? "" : ":" + start.library_path);
  }
  Loading loading(*cache_, *program_->knowledge, start);
  for (const std::string& path : start.executable.empty() ? Strings() : load_order(repair, by_full_path)) {
    // One that does not load is left out. If the framework needs it, its own attempt shows the fault.
    const Loaded loaded = loading.attempt(path);
    if (loaded.ok() && !loaded.lookups.front().resident()) directory.preload.push_back(path);
  }
  if (!directory.preload.empty()) directory.preload_program = cache_->files().real_path(start.executable);
  return loading;
}

Installation Examination::installation() const {
  return {program_->python.get(), context_->environment, *program_->knowledge, *cache_};
}

std::optional<std::string> Examination::own_path(const std::string& path) const {
  const Python& python = *program_->python;
  Strings places = python.sites();
  places.push_back(python.prefix);
  for (const std::string& place : places) {
    const std::string real = cache_->files().real_path(place);
    std::string inside = path.starts_with(real + "/") ? place + path.substr(real.size()) : path;
    if (python.has_installed(inside)) return inside;
  }
  return std::nullopt;
}

void Examination::apply_fix(const Component& component, Loading& loading) const {
  const FixEntry* entry = component.is_native() ? nullptr : program_->fix.entry_for(component.name);
  for (const std::string& path : entry != nullptr ? entry->preload : Strings()) loading.attempt(path);
}

Observed Examination::replay(const Component& component, Loading& loading, const Machine& host) {
  apply_fix(component, loading);
  replay_loads(component, installation(), loading);
  if (host.system.wsl && request_->scope == Scope::here && loading.has_loaded("libcudnn.so")) {
    loading.open("libcuda.so", "libcudnn.so", Need::optional);
  }
  Observed framework(component);
  framework.libraries = loading.libraries();
  identifier_.describe(framework.libraries);
  toolkit_of(component).describe_libraries(framework, installation());
  return framework;
}

void Examination::add_package(const Component& component, const Machine& host, Replay& replay) {
  const std::vector<Observed>& frameworks = replay.frameworks;
  // What another package has brought along, and has Python code that may look for libraries, runs after a framework.
  const bool follows =
      !component.parent && !component.described && component.origin.transitive && component.contents->loads_libraries;
  const auto comes_first = [&](const Observed& one) {
    return !one.is_native() && is_importable(one) &&
           (component.parent ? one.data == component.parent->data : follows && one.kind == component.kind);
  };
  const auto first =
      static_cast<size_t>(std::find_if(frameworks.begin(), frameworks.end(), comes_first) - frameworks.begin());
  const bool after_framework = first < frameworks.size();
  Loading& loading = replay.loadings.emplace_back(Loading(after_framework ? replay.loadings[first] : replay.process));
  Observed& package = replay.packages.emplace_back(component);
  for (const RuntimeDevice& device : host.cuda.devices) {
    if (device.capability) add_once(package.loads.cards, *device.capability);
  }
  if (component.kind == BuildKind::unknown || (component.parent && !after_framework)) return;
  apply_fix(component, loading);
  loading.begin_package(request_->scope != Scope::here);
  replay_package(package, installation(), loading);
  package.replayed = true;
  package.libraries = loading.libraries();
  identifier_.describe(package.libraries);
  toolkit_of(component).describe_libraries(package, installation());
  if (component.parent && !component.described)
    package.moved_assertion = find_moved_assertion(package, frameworks[first], cache_->files());
  package.compilers = find_compilers(package, installation(), toolchains_);
  package.symbol_clashes = find_symbol_clashes(package, program_->frameworks, installation());
}

void Examination::add_candidates(Observed& framework, const LoaderModel& model, const Report& report) {
  std::set<const Library*> suspects;
  for (const Fault& fault : library_faults(framework, report)) {
    suspects.insert({fault.library, requester_of(*fault.library, framework, report)});
  }
  for (Library& library : framework.libraries) {
    const bool in_doubt = library.doubt != Doubt::none && library.state != LibraryState::found &&
                          program_->knowledge->is_gpu_library(library.soname);
    if (!suspects.contains(&library) && !in_doubt && framework.loads.traced.empty()) continue;
    toolkits_.find_candidates(library, framework, model, program_->start.library_path);
    if (request_->own_files_only)
      std::erase_if(library.candidates, [&](const Candidate& candidate) { return !own_path(candidate.file.path); });
  }
}

void Examination::add_toolchain(Observed& framework, const LinkDirectory& directory, const Report& report) {
  const Component& component = framework;
  if (component.kind != BuildKind::cuda || component.xla.roots.empty()) return;
  const Environment& environment = context_->environment;
  const Environment repaired = changed(environment, directory_changes(directory, environment));
  Toolchain toolchain =
      toolchains_.find(component, changed(repaired, fix_changes(program_->fix, component, repaired)), directory);
  if (!toolchain.libdevice || !has_fit_ptxas(toolchain, component, report)) {
    toolchains_.add_candidates(toolchain, toolkits_.cuda(), environment);
  }
  for (auto* tools : {&toolchain.other_ptxas, &toolchain.other_libdevice}) {
    if (request_->own_files_only) std::erase_if(*tools, [&](const Tool& tool) { return !own_path(tool.path); });
  }
  framework.toolchain = std::move(toolchain);
}

void Examination::add_clashes(Report& report, const std::vector<Loading>& loadings) {
  for (size_t second = 0; second < report.frameworks.size(); ++second) {
    Observed& framework = report.frameworks[second];
    for (size_t first = 0; first < report.frameworks.size(); ++first) {
      if (first == second || framework.kind != BuildKind::cuda ||
          !loads_other_files(loadings[first], loadings[second], *cache_) ||
          !library_faults(framework, report).empty()) {
        continue;
      }
      Loading both = loadings[first];
      both.forget();
      const Observed after = replay(framework, both, report.host);
      for (const Fault& fault : library_faults(after, report)) {
        if (fault.lost == Need::optional) continue;
        framework.clashes.push_back({report.frameworks[first].name, fault.detail});
        break;
      }
    }
  }
}

/// A repair of the toolchain changes nothing for the loader, and costs no second replay.
const Examination::Replay& Examination::replay_all(const Repair& repair, bool running, const Machine& host) {
  Strings choice{running ? "running" : repair.preloads_all ? "preloaded" : "new", tunables_under(repair)};
  for (const FixEntry& entry : program_->fix.entries) append(choice, entry.preload);
  for (const auto& [name, link] : repair.links) {
    if (!contains(name, "/")) append(choice, {name, link.target, repair.by_full_path.contains(name) ? "full" : ""});
  }
  for (const auto* group : {&program_->frameworks, &program_->packages}) {
    for (const Component& component : *group) {
      for (const TracedLoad& load : component.loads.traced) append(choice, {component.name, load.name, load.caller});
    }
  }
  if (last_ && last_->choice == choice) return *last_;
  LinkDirectory directory;
  Loading process = start_process(repair, running, directory);
  Replay& fresh = last_.emplace(Replay{std::move(choice), std::move(directory), std::move(process)});
  for (const Component& component : program_->frameworks) {
    Loading& loading = fresh.loadings.emplace_back(fresh.process);
    Observed& framework = fresh.frameworks.emplace_back(replay(component, loading, host));
    if (running && has(program_->imported, component.name)) pin_library_tried_once(framework);
  }
  for (const Component& component : program_->packages) add_package(component, host, fresh);
  for (const Loading& loading : fresh.loadings) {
    if (repair.links.empty()) usual_paths_.insert(loading.paths().begin(), loading.paths().end());
  }
  return fresh;
}

Prediction Examination::evaluate(const Repair& repair, bool running) {
  Prediction prediction{blank_report(), {}};
  Report& report = prediction.report;
  const auto& [choice, directory, process, loadings, frameworks, packages] = replay_all(repair, running, report.host);
  report.packages = packages;
  report.frameworks = frameworks;
  prediction.directory = directory;
  prediction.directory.toolchain_variables = repair.toolchain_variables;
  prediction.directory.variables = repair.variables;
  report.variables = changed(report.variables, repair.variables);
  prediction.directory.links.clear();
  for (const auto& [name, link] : repair.links) prediction.directory.links.push_back(link);
  if (report.scope == Scope::here) {
    drivers_->settle(report, process.model(), repair.links.contains(std::string(driver_soname)));
  } else {
    drivers_->note_stubs(report);
  }
  hip_runtimes_.settle(report, loadings, repair.variables);
  report.vendor = vendor_in_use(report);
  const std::vector<Observed*> all = report.all();
  for (size_t i = 0; i < all.size(); ++i) {
    if (const Observed* parent = report.parent_of(*all[i])) all[i]->own_driver = parent->own_driver;
    add_candidates(*all[i], loadings[i].model(), report);
    add_toolchain(*all[i], prediction.directory, report);
  }
  add_clashes(report, loadings);
  for (const Error& failure : cache_->files().failures()) add_once(report.unread, failure.message);
  diagnose(report);
  prediction.directory.path.clear();
  return prediction;
}

}  // namespace gpuprep
