#include "api/calls.h"

#include "api/self.h"
#include "engine/admission.h"
#include "engine/assign.h"
#include "engine/engine.h"
#include "report/terminal.h"
#include "sharing/options.h"
#include "vendors/nvidia/mask.h"
#include "vendors/nvidia/probe.h"

namespace gpuprep {
namespace {

bool names_finding(const Findings& findings, FindingId id) {
  return std::any_of(findings.begin(), findings.end(), [id](const Finding& finding) { return finding.id == id; });
}

/// Whether the machine is known to have none, as against one that is out of reach.
bool has_no_gpu(const Report& report) {
  const Host& host = report.host;
  return names_finding(report.findings, FindingId::no_gpu) ||
         (host.gpus.empty() && host.system.nvidia_cards.empty() && host.cuda.probe.state == ProbeState::absent);
}

std::string_view kind_of_refusal(const Preparation& preparation) {
  const Findings& obstacles = preparation.obstacles;
  if (names_finding(obstacles, FindingId::library_already_loaded) ||
      names_finding(obstacles, FindingId::configured_too_late)) {
    return "too-late";
  }
  return names_finding(obstacles, FindingId::no_gpu) ? "no-gpu" : "unusable";
}

void narrate(const Preparation& preparation, gpuprep_reply& reply) {
  for (const Finding& finding : preparation.report.findings) {
    if (finding.repairable || finding.severity == Severity::info) continue;
    reply.add("message", std::string(trim(render_finding(finding, {}))));
  }
  const Plan& plan = preparation.plan;
  for (const std::string& path : plan.load_now) reply.say("loaded " + path);
  for (const Change& change : plan.changes) {
    const std::string step =
        change.value ? formatted("set {}={}", change.name, shell_quote(*change.value)) : "unset " + change.name;
    reply.say(formatted("{} ({})", step, change.reason));
  }
}

/// A GPU that is shown is of no use to a CPU-only build.
bool computes_on_gpu(const Preparation& preparation) {
  const auto& frameworks = preparation.report.frameworks;
  const auto may_use = [](const auto& one) { return one.verdict == Verdict::gpu || one.verdict == Verdict::unknown; };
  return !preparation.plan.devices.empty() &&
         (frameworks.empty() || std::any_of(frameworks.begin(), frameworks.end(), may_use));
}

/// With no driver to check them against, devices are taken at their word, as long as they widen no mask.
Result<Changes> unchecked_mask(const Sharing& sharing, const Environment& environment) {
  const auto options = read_sharing(sharing);
  if (!options) return failure_of(options);
  const auto inherited = environment.get(mask_variable);
  for (const std::string& device : options->devices) {
    if (inherited && !has(split(*inherited, ","), device)) {
      return fail_as(ENODEV, "GPU {} is outside {}={}", device, mask_variable, shell_quote(*inherited));
    }
  }
  return Changes{{mask_variable, join(options->devices, ","), ""}};
}

/// Whether `auto` goes on with the CPU here, and no framework was expected to get a GPU.
bool cpu_is_expected(const Report& report) {
  return !admit(report, false).refusal &&
         std::none_of(report.frameworks.begin(), report.frameworks.end(),
                      [](const FrameworkReport& framework) { return framework.verdict == Verdict::gpu; });
}

}  // namespace

Result<void> answer_doctor(const Order& order, gpuprep_reply& reply) {
  const Request& request = order.request;
  const Question question{
      .target = request.target, .backend = request.backend, .scope = order.scope, .verify = order.verify};
  const auto report = examine(question, order.context);
  // What goes wrong in an examination is a finding, so a failure is the question's: a path that leads nowhere.
  if (!report) return fail_as(EINVAL, "{}", report.error().message);
  reply.add_report(*report, order.verbose);
  return {};
}

Result<void> answer_setup(const Order& order, gpuprep_reply& reply) {
  if (!order.request.target.live) return fail_as(EINVAL, "setup is for the calling process, and takes no other target");
  auto preparation = prepare(order.request, order.context);
  if (!preparation) return failure_of(preparation);
  if (preparation->refusal) {
    reply.refuse(kind_of_refusal(*preparation), *preparation->refusal, preparation->obstacles);
    return {};
  }
  reply.lease = std::move(preparation->lease);
  const Plan& plan = preparation->plan;
  if (auto loaded = load_libraries(plan.load_now); !loaded) return loaded;
  if (order.verbose) narrate(*preparation, reply);
  for (const std::string& notice : preparation->notices) reply.say(notice);
  reply.add_report(preparation->report, order.verbose);
  reply.add_devices(plan.devices);
  reply.add("compute_on", computes_on_gpu(*preparation) ? "/gpu:0" : "/cpu:0");
  reply.add_changes(plan.changes);
  return {};
}

Result<void> answer_choose_devices(const Order& order, gpuprep_reply& reply) {
  const Sharing sharing{.devices = order.request.sharing.devices};
  if (auto sound = check_sharing(sharing, Backend::automatic); !sound) return sound;
  if (!sharing.devices) return fail_as(EINVAL, "devices: it is required");
  const Context& context = order.context;
  const Host host = HostProbe(context.helper, context.environment).finish();
  if (host.gpus.empty() && host.cuda.probe.state == ProbeState::absent) {
    reply.say(formatted("there is no NVIDIA driver here, so {} shows no GPU", mask_variable));
    return unchecked_mask(sharing, context.environment).map([&](const Changes& mask) { reply.add_changes(mask); });
  }
  return choose_gpus(sharing, host, context).map([&](const Assignment& assignment) {
    for (const std::string& notice : assignment.notices) reply.say(notice);
    reply.add_devices(assignment.devices);
    reply.add_changes(assignment.changes);
  });
}

Result<void> answer_check_gpu_count(const Order& order, gpuprep_reply& reply) {
  if (!order.gpu_count) return fail_as(EINVAL, "gpu_count: it is required");
  const Backend backend = order.request.backend;
  if (backend == Backend::cpu && *order.gpu_count > 0) {
    return fail_as(EINVAL, "the backend is cpu, but TensorFlow lists {}", counted(*order.gpu_count, "GPU"));
  }
  if (backend == Backend::cpu || *order.gpu_count > 0) return {};
  const auto report = examine({.target = order.request.target, .backend = backend}, order.context);
  if (!report) return failure_of(report);
  if (backend == Backend::automatic && cpu_is_expected(*report)) return {};
  Findings causes = report->findings;
  if (has_error(causes)) std::erase_if(causes, [](const Finding& cause) { return cause.severity != Severity::error; });
  if (has_no_gpu(*report)) {
    reply.refuse("no-gpu", "this machine has no GPU", causes);
  } else {
    const std::string_view hint =
        has_error(causes) ? "" : "; gpuprep finds no fault, so look at TensorFlow's configuration and its log";
    reply.refuse("unusable", formatted("the machine has a GPU, but TensorFlow does not see it{}", hint), causes);
  }
  return {};
}

Result<void> answer_find_executable(const Order& order, gpuprep_reply& reply) {
  reply.add("path", order.context.helper);
  return {};
}

}  // namespace gpuprep
