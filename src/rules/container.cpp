#include "rules/container.h"

namespace gpuprep {
namespace {

/// None where it depends on what is not known, such as the card's brand.
std::optional<bool> meets_constraint(const std::string& constraint, const Machine& host) {
  const std::string key = constraint.substr(0, constraint.find_first_of("<>=!"));
  const auto range = VersionRange::parse(constraint.substr(key.size()));
  std::optional<Version> value;
  if (key == "cuda") value = host.cuda.version;
  if (key == "driver") value = Version::parse(host.driver_version.value_or(""));
  if (key == "arch" && !host.cuda.devices.empty()) value = host.cuda.devices.front().capability;
  return range && value ? std::optional(range->contains(*value)) : std::nullopt;
}

/// Spaces separate alternatives, and commas what must all hold.
bool may_meet(const std::string& requirement, const Machine& host) {
  const Strings alternatives = words(requirement);
  return alternatives.empty() || std::any_of(alternatives.begin(), alternatives.end(), [&](const std::string& one) {
           const Strings all = words(one, ",");
           return std::none_of(all.begin(), all.end(),
                               [&](const std::string& part) { return meets_constraint(part, host) == false; });
         });
}

}  // namespace

std::optional<Finding> old_glibc_finding(const std::vector<HostLibraryNeed>& needs, const Version& glibc,
                                         bool are_essential) {
  Finding finding{FindingId::glibc_too_old, are_essential ? Severity::error : Severity::warning,
                  formatted("its glibc {} is too old for {}", glibc.str(),
                            are_essential ? "the host's driver" : "some of the host's libraries that are put into it")};
  Version least = glibc;
  for (const HostLibraryNeed& need : needs) {
    if (need.glibc <= glibc) continue;
    finding.notes.push_back(formatted("{} needs glibc {}", need.path, need.glibc->str()));
    least = std::max(least, *need.glibc);
  }
  finding.remedies = {manual(formatted("build it `FROM` a system with glibc {} or later", least.str()))};
  return finding.notes.empty() ? std::nullopt : std::optional(finding);
}

std::optional<Finding> baked_driver_finding(const BakedDriver& driver, const Machine& host, const CardData& cards) {
  const auto own = driver.version();
  const auto hosts = Version::parse(host.driver_version.value_or(""));
  Finding finding{FindingId::driver_stub, Severity::error, "a stub hides the host's driver"};
  finding.notes = {formatted("{} wins by {}", driver.path, driver.found_by.describe())};
  finding.remedies = {{Remedy::Command{{"rm", driver.path}}, "remove it"}};
  if (!own) return finding;
  if (!hosts || own->starts_with(*hosts)) return std::nullopt;
  finding.notes.push_back(
      formatted("it is of driver {}, and the host has {}", Soname(driver.path).suffix(), *host.driver_version));
  if (paths::name(paths::parent(driver.path)) != "compat") {
    finding.id = FindingId::driver_mismatch;
    finding.message = "another driver's library hides the host's";
    return finding;
  }
  finding.id = FindingId::driver_compat;
  finding.message = "the forward-compatible driver does not serve this host";
  const auto card = host.cuda.devices.empty() ? fail("none") : cards.card(host.cuda.devices.front().name);
  if (own > hosts && own->part(0) == hosts->part(0)) return std::nullopt;
  if (own < hosts) {
    finding.notes.emplace_back("it is older than the host's");
  } else if (card && !card->data_centre) {
    finding.notes.push_back(formatted("it serves only data-centre GPUs, and the {} is none", card->name));
  } else if (!driver.served_branches.empty() && !has(driver.served_branches, hosts->part(0))) {
    finding.notes.push_back(formatted("branch {} is not among those that it lists", hosts->part(0)));
  } else {
    return std::nullopt;
  }
  return finding;
}

Findings image_variable_findings(const Environment& variables, const Machine& host) {
  Findings findings;
  const bool checks = !has(Strings{"1", "t", "true"}, lower(variables.text("NVIDIA_DISABLE_REQUIRE")));
  for (const auto& [name, value] : variables.values()) {
    if (!checks || !name.starts_with("NVIDIA_REQUIRE_") || name.starts_with("NVIDIA_REQUIRE_JETPACK") ||
        may_meet(value, host))
      continue;
    findings.push_back(
        {FindingId::driver_too_old,
         Severity::warning,
         formatted("the host does not meet the image's {}", name),
         {formatted("it asks for {}, and the driver is {}", words(value).front(),
                    host.driver_version.value_or("unknown")),
          "the container toolkit then refuses to start it, in its legacy and CSV modes"},
         {set_variable("if the program suits the driver, turn the check off", "NVIDIA_DISABLE_REQUIRE", "1")}});
  }
  constexpr const char* devices = "NVIDIA_VISIBLE_DEVICES";
  if (const auto value = variables.get(devices); value && has(Strings{"", "void", "none"}, *value)) {
    findings.push_back({FindingId::container_without_gpu,
                        Severity::warning,
                        "the image asks for no GPU",
                        {formatted("{}={}; only `--gpus` or a device plugin overrules that", devices, *value)},
                        {set_variable("ask for them", devices, "all")}});
  }
  constexpr const char* capabilities = "NVIDIA_DRIVER_CAPABILITIES";
  if (const Strings asked = words(variables.text(capabilities), ", ");
      !asked.empty() && !has(asked, "all") && !has(asked, "compute")) {
    findings.push_back(
        {FindingId::container_without_gpu,
         Severity::warning,
         "the image does not ask for the driver's CUDA library",
         {formatted("{}={} lacks `compute`; unless it uses CDI, the container toolkit leaves libcuda.so.1 out",
                    capabilities, variables.text(capabilities))},
         {set_variable("ask for it", capabilities, join(asked, ",") + ",compute")}});
  }
  return findings;
}

}  // namespace gpuprep
