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

/// The words of a command from its container engine on. There are none if it starts no container.
Strings container_command(const Target& target, const Filesystem& files) {
  const Strings& command = target.command;
  const auto is_engine = [](const std::string& word) {
    return has(Strings{"docker", "podman", "nerdctl", "apptainer", "singularity", "enroot", "ch-run", "shifter"},
               paths::name(word));
  };
  const auto engine = !command.empty() && paths::name(command[0]) == "sudo" ? command.begin() + 1 : command.begin();
  if (target.python || engine == command.end() || !is_engine(*engine)) return {};
  if (command.size() == 1 && names_local_file(files, target)) return {};
  return {engine, command.end()};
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
  if (const Strings command = container_command(request.target, *context.files); !command.empty())
    return open_container_command(request, command, context);
  return open_installed(
      request, see_through(request.target.command, context.environment, *context.files, context.spawn), context);
}

}  // namespace gpuprep
