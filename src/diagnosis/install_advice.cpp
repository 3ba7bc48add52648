#include "diagnosis/install_advice.h"

#include "knowledge/knowledge.h"

namespace gpuprep {
namespace {

PackageManager manager_of(const Python& python, bool conda) {
  if (conda) return {Installer::conda, python.conda_program, python.prefix};
  const bool uv = python.installer == Installer::uv;
  return {uv ? Installer::uv : Installer::pip, uv ? "uv" : "pip", python.executable};
}

/// One change to an environment, in the order of its commands.
struct InstallSteps {
  Strings removed{};
  Strings fresh{};
  Strings again{};  ///< A package manager trusts its records, so a damaged package has to be forced.

  Remedies remedies(const Python& python, bool conda, const std::string& purpose) const {
    const PackageManager manager = manager_of(python, conda);
    Remedies steps;
    if (!removed.empty()) steps.push_back({Remedy::Uninstall{manager, removed}, purpose});
    if (!fresh.empty()) steps.push_back({Remedy::Install{manager, fresh, false}, purpose});
    if (!again.empty()) steps.push_back({Remedy::Install{manager, again, true}, purpose});
    for (size_t i = 1; i < steps.size(); ++i) steps[i].relation = Remedy::Relation::next_step;
    return steps;
  }
};

std::string exactly(const Distribution& package) { return package.name + "==" + package.version; }

/// What the build asks of a package, else a range from `least` within its major version.
std::string requirement_for(const std::string& name, const std::optional<Version>& least, const Build& build) {
  const auto pin = build.pins.find(name);
  if (pin != build.pins.end() && !pin->second.empty())
    return name + (std::isdigit(pin->second[0]) != 0 ? "=" : "") + pin->second;
  return least >= Version{1} ? formatted("{}>={},<{}", name, least->str(), least->part(0) + 1) : name;
}

/// NVIDIA's packages share the major version of their library's soname.
std::optional<Version> least_release(const NvidiaLibrary& row, const Soname& soname, const Build& build) {
  if (!soname.major()) return std::nullopt;
  Version least{*soname.major()};
  for (const VersionRule& rule : build.version_rules) {
    if (rule.stem == row.head) least = std::max(least, rule.least);
  }
  return least;
}

bool is_new_enough(const Distribution& package, const NvidiaLibrary& row, const Soname& soname, const Build& build) {
  const auto version = Version::parse(package.version);
  if (version && soname.major() && row.separate && version->part(0) != soname.major()) return false;
  const auto pin = build.pins.find(package.name);
  if (pin != build.pins.end() && pin->second.starts_with("==") && version < Version::parse(pin->second.substr(2)))
    return false;
  return std::none_of(build.version_rules.begin(), build.version_rules.end(), [&](const VersionRule& rule) {
    return rule.stem == row.head && (version < rule.least || (rule.refused && version->starts_with(*rule.refused)));
  });
}

}  // namespace

std::optional<int> wheel_cuda_major(const Distribution& package) {
  const size_t at = package.name.rfind("-cu");
  if (package.conda || !package.name.starts_with("nvidia-") || at == std::string::npos) return std::nullopt;
  return parse_integer<int>(std::string_view(package.name).substr(at + 3));
}

Remedies install_libraries(const Report& report, const Build& build, const std::vector<Soname>& sonames) {
  Strings names;
  for (const Soname& soname : sonames) names.push_back(soname.str());
  if (!report.python || build.native || !build.cuda) {
    return {manual(formatted("install {}, and name {} in CUDA_HOME or LD_LIBRARY_PATH", listing(names),
                             build.cuda ? formatted("that CUDA {} toolkit", build.cuda->part(0)) : "its folder"))};
  }
  const NvidiaData& nvidia = report.knowledge->nvidia;
  const int major = build.cuda->part(0);
  const std::string conda_toolkit = nvidia.release(major).conda_toolkit;
  InstallSteps steps;
  bool any_installed = false;
  for (const Soname& soname : sonames) {
    const NvidiaLibrary* row = nvidia.library(soname);
    if (row == nullptr) continue;
    const bool in_toolkit = build.conda && !conda_toolkit.empty() && !row->separate;
    const std::string name = in_toolkit ? conda_toolkit : build.conda ? row->conda : nvidia.wheel_for(*row, major);
    const Distribution* installed = report.python->package(name, build.conda);
    any_installed = any_installed || installed != nullptr;
    if (installed != nullptr && is_new_enough(*installed, *row, soname, build)) {
      add_once(steps.again, exactly(*installed));
    } else if (!name.empty()) {
      add_once(steps.fresh,
               requirement_for(name, in_toolkit ? Version{major} : least_release(*row, soname, build), build));
    }
  }
  if (steps.fresh.empty() && steps.again.empty())
    return {manual("install the package that provides " + listing(names))};
  if (!build.conda && !any_installed && !build.with_cuda.empty() && steps.fresh.size() > 1)
    steps.fresh = {build.with_cuda};
  if (build.conda && conda_toolkit.empty() && !steps.fresh.empty())
    steps.fresh.push_back(formatted("cuda-version={}", major));
  return steps.remedies(*report.python, build.conda, sonames.size() == 1 ? "install it" : "install them");
}

Remedies install_toolchain(const Report& report, const Build& build) {
  const CudaRelease release = report.knowledge->nvidia.release(build.cuda->part(0));
  if (!report.python || build.native) {
    return {
        manual(formatted("install the CUDA {} toolkit's compiler, and name the toolkit in CUDA_HOME", release.major))};
  }
  const bool conda = build.conda && !release.compiler_conda.empty();
  Version least = build.cuda->release();
  for (const CudaDevice& device : report.host.cuda.devices) {
    for (const auto& [capability, first] : report.knowledge->nvidia.least_ptxas) {
      if (device.capability >= capability && first.part(0) == release.major) least = std::max(least, first);
    }
  }
  InstallSteps steps;
  for (const std::string& name : conda ? release.compiler_conda : release.compiler_wheels) {
    const Distribution* installed = report.python->package(name, conda);
    if (installed != nullptr && Version::parse(installed->version) >= least) {
      steps.again.push_back(exactly(*installed));
    } else if (least > build.cuda->release()) {  // The card needs a newer one than the build may ask for.
      steps.fresh.push_back(formatted("{}>={},<{}", name, least.str(), release.major + 1));
    } else {
      steps.fresh.push_back(requirement_for(name, Version{release.major}, build));
    }
  }
  return steps.remedies(*report.python, conda, "install them");
}

Remedies install_cudnn(const Report& report, const Build& build, const std::string& version) {
  if (!report.python || build.native || !build.cuda)
    return {manual(formatted("install cuDNN {}, the last one that does", version))};
  const NvidiaData& nvidia = report.knowledge->nvidia;
  const NvidiaLibrary& row = nvidia.at("libcudnn");
  InstallSteps steps{
      .fresh = {(build.conda ? row.conda : nvidia.wheel_for(row, build.cuda->part(0))) + "==" + version}};
  if (build.conda) steps.fresh.push_back(formatted("cuda-version={}", build.cuda->part(0)));
  return steps.remedies(*report.python, build.conda, "install the last one that does");
}

Remedies reinstall_framework(const Report& report, const Build& build) {
  if (!report.python || build.native || build.package.empty())
    return {manual("install or build " + build.title + " again")};
  const std::string requirement =
      build.version ? build.package + "==" + build.version->substr(0, build.version->find('+')) : build.package;
  InstallSteps steps{.again = {requirement}};
  for (const std::string& part : build.data->parts) {
    // Installing the package brings a part that is absent altogether.
    if (!contains(part, "*") && report.python->package(part, build.conda) == nullptr) {
      steps = {.fresh = {requirement}};
      break;
    }
    for (const Distribution& package : report.python->packages) {
      if (package.conda == build.conda && matches(part, package.name)) steps.again.push_back(exactly(package));
    }
  }
  return steps.remedies(*report.python, build.conda, "install it afresh");
}

Remedies install_with_cuda(const Report& report, const Build& build) {
  if (build.conda || build.with_cuda.empty()) return {manual("install all its parts in one command")};
  return InstallSteps{.fresh = {build.with_cuda}}.remedies(*report.python, false, "install parts that match");
}

Remedies install_other_build(const Report& report, const Build& build) {
  if (!report.python || build.native) return {};
  const CudaDriver& driver = report.host.cuda;
  const auto& packages = report.python->packages;
  // A CPU build joins the CUDA of the wheels that are there, which another framework may be using.
  std::vector<AlternativeBuild> alternatives = build.alternatives;
  std::stable_partition(alternatives.begin(), alternatives.end(), [&](const AlternativeBuild& other) {
    const auto same_cuda = [&](const Distribution& package) { return wheel_cuda_major(package) == other.cuda_major; };
    return !build.cuda && std::any_of(packages.begin(), packages.end(), same_cuda);
  });
  for (const AlternativeBuild& other : alternatives) {
    const auto outside = [&](const CudaDevice& device) {
      return device.capability &&
             (device.capability < other.least_capability || device.capability > other.most_capability);
    };
    if (driver.cuda_version && driver.cuda_version->part(0) < other.cuda_major) continue;
    if (std::any_of(driver.devices.begin(), driver.devices.end(), outside)) continue;
    InstallSteps steps{.fresh = build.conda ? other.conda : other.wheels};
    // Wheels of two CUDA majors overwrite each other's files, so the old ones go first.
    for (const Distribution& package : packages) {
      const bool other_major =
          build.cuda && wheel_cuda_major(package) == build.cuda->part(0) && build.cuda->part(0) != other.cuda_major;
      if (!build.conda && !package.conda && (other_major || has(other.replaces, package.name)))
        add_once(steps.removed, package.name);
    }
    return steps.remedies(*report.python, build.conda, formatted("install a CUDA {} build", other.cuda_major));
  }
  return {};
}

Remedies keep_one_family(const Python& python, const Strings& unwanted, const Strings& wanted) {
  return InstallSteps{.removed = unwanted, .again = wanted}.remedies(python, false, "keep one family");
}

Remedies install_numpy_1(const Python& python) {
  const bool conda = python.package("numpy", true) != nullptr;
  return InstallSteps{.fresh = {"numpy<2"}}.remedies(python, conda, "go back to NumPy 1, if nothing else needs 2");
}

Remedies install_libstdcxx(const Report& report) {
  if (report.python && report.python->installer == Installer::conda) {
    return InstallSteps{.fresh = {"libstdcxx-ng>=13"}}.remedies(*report.python, true, "install a newer one");
  }
  return {manual("load a newer GCC's module, or put the folder of a newer libstdc++.so.6 first on LD_LIBRARY_PATH")};
}

}  // namespace gpuprep
