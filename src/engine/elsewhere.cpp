#include "engine/elsewhere.h"

#include "advice/advise.h"
#include "advice/help.h"
#include "engine/injected_driver.h"
#include "engine/trials.h"
#include "fs/rooted.h"
#include "launch/image.h"
#include "packages/hooks/hooks.h"
#include "rules/container.h"

namespace gpuprep {
namespace {

/// This machine, as a node that the subject is to run on.
void judge_for_this_host(DoctorRequest& request, const Context& context) {
  if (request.scope != Scope::here) return;
  ObjectCache cache(*context.files, context.platform);
  SavedReport node;
  node.host = Drivers(context, cache, true, false).host();
  node.whole_host = true;
  node.variables = context.environment;
  request.scope = has_gpu(node.host) ? Scope::against : Scope::build_only;
  if (request.scope == Scope::against) request.saved = std::move(node);
}

/// The commands become lines of a Dockerfile.
void address_to_dockerfile(Finding& finding) {
  Remedies lines;
  if (finding.fixable && finding.repairable)
    lines.push_back({Remedy::Command{{"RUN", "gpuprep", "fix", "--yes"}}, "add to the Dockerfile"});
  for (Remedy remedy : finding.remedies) {
    using Operation = Remedy::SetVariable::Operation;
    const auto* change = std::get_if<Remedy::SetVariable>(&remedy.action);
    const bool follows = remedy.relation == Remedy::Relation::next_step;
    if (Strings words = command_of(remedy); !words.empty()) {
      if (!follows) words.insert(words.begin(), "RUN");
      remedy = {Remedy::Command{words}, remedy.purpose + ", in the Dockerfile", remedy.relation};
    } else if (change != nullptr && (change->operation == Operation::set || change->operation == Operation::prepend)) {
      const std::string value =
          change->value + (change->operation == Operation::prepend ? formatted(":${{{}}}", change->name) : "");
      remedy =
          manual(formatted("{}add to the Dockerfile: `ENV {}=\"{}\"`", follows ? "and " : "", change->name, value));
    } else if (std::holds_alternative<Remedy::Link>(remedy.action) ||
               std::holds_alternative<Remedy::Preload>(remedy.action)) {
      continue;
    }
    lines.push_back(std::move(remedy));
  }
  if (!lines.empty()) lines.front().relation = Remedy::Relation::separate;
  finding.remedies = std::move(lines);
}

Result<Report> examine_root(DoctorRequest request, const std::string& root, const ImageConfig& config, bool is_image,
                            const Context& context) {
  const CachedFilesystem outside(*context.files);  // Every path in the root asks for the links in its directories.
  const RootedFilesystem files(outside, root, config.directory);
  const auto platform = platform_of(files, context.platform);
  if (!platform) return failure_of(platform);
  const auto knowledge = load_knowledge(*context.files, context.environment);
  if (!knowledge) return failure_of(knowledge);
  Context inside = context.with(config.variables);
  inside.knowledge = *knowledge;
  inside.files = &files;
  inside.platform = *platform;
  inside.cache = {};
  if (!is_image) inside.outer_cache = context.cache;
  inside.spawn = [](const Strings& command, const Environment&, Milliseconds) -> Result<Child> {
    return fail_as(runs_nothing, "{} is another system's, and was not run", command.front());
  };
  for (const auto& [name, value] : config.variables.values()) {
    if (name.starts_with("GPUPREP_")) inside.environment.set(name, std::nullopt);
  }
  for (const auto& [name, value] :
       {std::pair{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, {"HOME", "/root"}})
    inside.environment.set(name, inside.environment.get(name).value_or(value));
  Target& target = request.target;
  if (target.command.empty() && !target.python && target.libraries.empty()) {
    target.command = config.entry_point;
    append(target.command, config.command);
    target.exact_command = true;
  }
  const bool own_host = request.scope == Scope::here;
  judge_for_this_host(request, context);
  const CardData cards = CardData::read();
  if (request.saved) {
    if (own_host || !request.saved->whole_host) request.saved->host.platform = *platform;
    use_compatible_driver(*request.saved, inside, cards);
  }
  const auto loop =
      RepairLoop::start(request, see_through(target.command, inside.environment, files, inside.spawn), inside);
  auto report = loop.and_then([](const auto& started) { return report_of(*started); });
  if (!report) return report;
  add_baked_drivers(*report, inside, cards);
  if (own_host && request.saved) add_glibc_faults(*report, *platform, config.is_sif, context, cards);
  if (is_image && !config.is_sif) append(report->findings, image_variable_findings(config.variables, report->host));
  advise(*report, files, *platform);
  for (Finding& finding : report->findings) {
    if (is_image) address_to_dockerfile(finding);
  }
  sort_by_severity(report->findings);
  return report;
}

/// The host's Python says nothing of a container's.
std::optional<Report> container_command_report(const DoctorRequest& request, const Context& context) {
  const Strings& command = request.target.command;
  const auto is_engine = [](const std::string& word) {
    return has(Strings{"docker", "podman", "nerdctl", "apptainer", "singularity", "enroot", "ch-run", "shifter"},
               paths::name(word));
  };
  const auto engine = !command.empty() && paths::name(command[0]) == "sudo" ? command.begin() + 1 : command.begin();
  if (request.target.python || engine == command.end() || !is_engine(*engine)) return std::nullopt;
  if (command.size() == 1 && names_local_file(*context.files, request.target)) return std::nullopt;
  const auto sif = std::find_if(engine, command.end(), [](const std::string& word) { return word.ends_with(".sif"); });
  Report report;
  report.knowledge = load_knowledge(*context.files, context.environment).value_or(std::make_shared<const Knowledge>());
  report.scope = Scope::build_only;
  report.findings = {
      {FindingId::not_checked,
       Severity::warning,
       formatted("`{}` starts a container, which was not checked", paths::name(*engine)),
       {},
       {sif != command.end()
            ? Remedy{Remedy::Command{{"gpuprep", "doctor", "--image", *sif}}, "check its image"}
            : manual("check its image: `docker save -o image.tar IMAGE && gpuprep doctor --image image.tar`")}}};
  return report;
}

}  // namespace

Result<SavedReport> described_machine(const std::optional<std::string>& gpu, const std::optional<std::string>& driver) {
  const CardData cards = CardData::read();
  SavedReport node;
  Machine& host = node.host;
  RuntimeDevice device{{}, {"GPU-0"}, "GPU", "", {}, {}, {}};
  if (const auto other = machine_with_processor(gpu.value_or(""))) {
    if (!*other) return failure_of(*other);
    if (driver) return fail_as(EINVAL, "--against-driver is for NVIDIA's cards");
    host = **other;
    node.whole_host = true;
    host.platform = this_platform();
    return node;
  }
  if (gpu) {
    const std::string key = join(words(lower(*gpu), " _-."), "");
    const auto code = matches("sm[1-9][0-9]*", key) ? Architecture::parse("sm_" + key.substr(2)) : std::nullopt;
    const auto card = code ? Card{code->str(), code->capability} : cards.card(*gpu);
    if (!card) return failure_of(card);
    device.name = card->name;
    device.capability = card->capability;
  }
  if (driver) {
    const std::string text(trim(lower(*driver), " r"));
    const auto version = Version::parse(text);
    if (version < Version{300} || text.find_first_not_of("0123456789.") != std::string::npos)
      return fail_as(EINVAL, "`{}` is not a driver's version, such as 535 or 535.104.05", *driver);
    host.driver_version = text;
    host.cuda.version = cards.cuda_of(*version);
  }
  host.name = device.name;
  host.cuda.probe.state = ProbeState::ready;
  host.cuda.devices = {device};
  host.system.device_nodes = true;
  Gpu& card = host.gpus.emplace_back();
  std::tie(card.uuid, card.name, card.capability) = std::tie(device.uuid, device.name, device.capability);
  return node;
}

Result<Report> examine_subject(DoctorRequest request, const Subject& subject, const Context& context) {
  const auto about = [](const std::string& path) {
    return [&path](const Error& error) { return Error{formatted("{}: {}", path, error.message), EINVAL}; };
  };
  if (subject.lock) {
    judge_for_this_host(request, context);
    return examine_lock(request, *subject.lock, context);
  }
  if (subject.root) {
    if (const auto listed = context.files->list(*subject.root); !listed) return failure_of(listed);
    return examine_root(std::move(request), *subject.root, {}, false, context).map_error(about(*subject.root));
  }
  if (subject.image) {
    Unpacker unpacker(context.environment, context.may_handle_signals);
    const bool nodes_cpu = request.saved && request.saved->whole_host;
    return unpack_image(*subject.image, (nodes_cpu ? request.saved->host.platform : context.platform).cpu, unpacker,
                        context.progress)
        .and_then(
            [&](const UnpackedImage& image) { return examine_root(request, image.root, image.config, true, context); })
        .map_error(about(*subject.image));
  }
  if (auto report = container_command_report(request, context)) return std::move(*report);
  return examine(request, context);
}

}  // namespace gpuprep
