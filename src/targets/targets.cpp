#include "targets/targets.h"

#include "packages/hooks/hooks.h"
#include "vendors/host_probe.h"

namespace gpuprep {
namespace {

/// A target with no files to load, so that no repair changes its facts.
class FixedFacts final : public FactSource {
 public:
  FixedFacts(Facts facts, Context context) : facts_(std::move(facts)), context_(std::move(context)) {}

  Observation observe(const Scenario& /*scenario*/) override { return {facts_}; }
  const Program& program() const override { return program_; }
  const Context& context() const override { return context_; }

 private:
  Facts facts_;
  Context context_;
  Program program_;
};

/// Makes this machine the node that the subject is to run on.
void judge_for_this_host(DoctorRequest& request, const Context& context) {
  ObjectCache cache(*context.files, context.platform);
  Node node{HostProbe(context, cache, true, false).host(), context.environment};
  request.scope = has_gpu(node.host) ? Scope::against : Scope::build_only;
  if (request.scope == Scope::against) request.node = std::move(node);
}

OpenedTarget open_lock(const DoctorRequest& request, Context context) {
  if (request.node && request.node->has_platform()) context.platform = request.node->host.platform;
  auto facts = observe_lock(request, context);
  if (!facts) return failure_of(facts);
  return std::make_unique<FixedFacts>(std::move(*facts), std::move(context));
}

/// The words of a command from its container engine on. There are none if it starts no container. `command` has been
/// seen through wrappers such as `env`. The options of `sudo` and of a cluster's launchers are not known, so the
/// engine is looked for among all their words, up to an interpreter.
Strings container_command(const Target& target, const Strings& command, const Filesystem& files) {
  const Strings engines{"docker", "podman", "nerdctl", "apptainer", "singularity", "enroot", "ch-run", "shifter"};
  const Strings launchers{"sudo", "doas", "srun", "salloc", "mpirun", "mpiexec", "jsrun", "aprun"};
  if (target.python || command.empty() || (target.command.size() == 1 && names_local_file(files, target))) return {};
  const auto end = has(launchers, paths::name(command.front())) ? command.end() : command.begin() + 1;
  for (auto word = command.begin(); word != end && !paths::name(*word).starts_with("python"); ++word) {
    if (has(engines, paths::name(*word))) return {word, command.end()};
  }
  return {};
}

OpenedTarget open_container_command(const DoctorRequest& request, const Strings& command, const Context& context) {
  const auto knowledge = load_knowledge(*context.files, context.environment);
  if (!knowledge) return failure_of(knowledge);
  Facts facts = facts_of_request({.backend = request.backend, .scope = Scope::build_only}, *knowledge);
  facts.search.container_engine = paths::name(command.front());
  const auto image =
      std::find_if(command.begin(), command.end(), [](const std::string& word) { return word.ends_with(".sif"); });
  if (image != command.end()) facts.search.container_image = *image;
  return std::make_unique<FixedFacts>(std::move(facts), context);
}

}  // namespace

Facts facts_of_request(const DoctorRequest& request, std::shared_ptr<const Knowledge> knowledge) {
  Facts facts;
  facts.knowledge = std::move(knowledge);
  facts.scope = request.scope;
  facts.backend = request.backend;
  facts.search.verifies = request.verify;
  const Target& target = request.target;
  const bool is_named =
      target.python || !target.command.empty() || !target.libraries.empty() || request.subject.count() > 0;
  facts.search.needs_a_verdict = !request.is_for_launch && (is_named || request.backend == Backend::gpu);
  facts.node = request.node;
  if (request.node) facts.host = request.node->host;
  return facts;
}

OpenedTarget open_target(DoctorRequest request, const Context& context) {
  if (request.subject.count() > 0) {
    const bool is_own_host = request.scope == Scope::here;
    if (is_own_host) judge_for_this_host(request, context);
    return request.subject.lock ? open_lock(request, context) : open_root(std::move(request), is_own_host, context);
  }
  const Launch launch = see_through(request.target.command, context.environment, *context.files, context.spawn);
  if (const Strings command = container_command(request.target, launch.program, *context.files); !command.empty())
    return open_container_command(request, command, context);
  return open_installed(request, launch, context);
}

}  // namespace gpuprep
