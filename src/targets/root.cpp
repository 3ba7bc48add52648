// Another system's files: a root directory, or an image that is unpacked into one.
#include "fs/rooted.h"
#include "launch/image.h"
#include "packages/hooks/hooks.h"
#include "targets/targets.h"
#include "vendors/containers.h"

namespace gpuprep {
namespace {

/// The variables that the system's program starts with.
Environment variables_inside(const ImageConfig& config) {
  Environment variables = config.variables;
  for (const auto& [name, value] : config.variables.values()) {
    if (name.starts_with("GPUPREP_")) variables.set(name, std::nullopt);
  }
  for (const auto& [name, value] :
       {std::pair{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, {"HOME", "/root"}})
    variables.set(name, variables.get(name).value_or(value));
  return variables;
}

Result<Child> run_nothing(const Strings& command, const Environment& /*environment*/, Milliseconds /*timeout*/) {
  return fail_as(runs_nothing, "{} is another system's, and was not run", command.front());
}

class RootSource final : public FactSource {
 public:
  /// `unpacker` owns the root of an image, and is null for a directory.
  RootSource(const UnpackedImage& system, std::unique_ptr<Unpacker> unpacker, const Filesystem& host_files)
      : config_(system.config),
        unpacker_(std::move(unpacker)),
        outside_(host_files),
        files_(outside_, system.root, config_.directory) {}

  Result<void> open(DoctorRequest request, bool is_own_host, const Context& host) {
    const auto inside = context_inside(host);
    if (!inside) return failure_of(inside);
    Target& target = request.target;
    if (target.command.empty() && !target.python && target.libraries.empty()) {
      target.command = config_.entry_point;
      append(target.command, config_.command);
      target.exact_command = true;
    }
    container_ = observe_container(request.node ? request.node->host : Machine(), *inside,
                                   is_own_host ? &host : nullptr, config_.is_sif);
    if (unpacker_ && !config_.is_sif) container_.toolkit_variables = config_.variables;
    if (auto& node = request.node) {
      if (is_own_host || !node->has_platform()) node->host.platform = inside->platform;
      node->host = with_compatible_driver(node->host, container_, *inside);
    }
    return open_installed(request, see_through(target.command, inside->environment, files_, inside->spawn), *inside)
        .map([&](std::unique_ptr<FactSource> source) { installed_ = std::move(source); });
  }

  Observation observe(const Scenario& scenario) override {
    Observation observation = installed_->observe(scenario);
    Facts& facts = observation.facts;
    facts.search.medium = unpacker_ ? Medium::image : Medium::root;
    facts.container = container_;
    for (Observed* component : facts.all()) component->baked_driver = find_baked_driver(*component, context());
    return observation;
  }

  const Program& program() const override { return installed_->program(); }
  const Context& context() const override { return installed_->context(); }

 private:
  Result<Context> context_inside(const Context& host) const {
    const auto platform = platform_of(files_, host.platform);
    if (!platform) return failure_of(platform);
    const auto knowledge = load_knowledge(*host.files, host.environment);
    if (!knowledge) return failure_of(knowledge);
    Context inside = host.with(variables_inside(config_));
    inside.knowledge = *knowledge;
    inside.files = &files_;
    inside.platform = *platform;
    inside.spawn = run_nothing;
    inside.cache = {};
    if (!unpacker_) inside.outer_cache = host.cache;
    return inside;
  }

  ImageConfig config_;
  std::unique_ptr<Unpacker> unpacker_;
  CachedFilesystem outside_;  ///< Every path in the root asks for the links in its directories.
  RootedFilesystem files_;
  Container container_;
  std::unique_ptr<FactSource> installed_;
};

}  // namespace

OpenedTarget open_root(DoctorRequest request, bool is_own_host, const Context& context) {
  const std::string path = request.subject.root ? *request.subject.root : *request.subject.image;
  const auto about_it = [&](const Error& error) { return fail_as(EINVAL, "{}: {}", path, error.message); };
  Result<UnpackedImage> system = UnpackedImage{path, {}};
  std::unique_ptr<Unpacker> unpacker;
  if (request.subject.image) {
    unpacker = std::make_unique<Unpacker>(context.environment, context.may_handle_signals);
    const Platform& platform =
        request.node && request.node->has_platform() ? request.node->host.platform : context.platform;
    system = unpack_image(path, platform.cpu, *unpacker, context.progress);
    if (!system) return about_it(system.error());
  } else if (const auto listed = context.files->list(path); !listed) {
    return failure_of(listed);
  }
  auto source = std::make_unique<RootSource>(*system, std::move(unpacker), *context.files);
  if (const auto opened = source->open(std::move(request), is_own_host, context); !opened)
    return about_it(opened.error());
  return source;
}

}  // namespace gpuprep
