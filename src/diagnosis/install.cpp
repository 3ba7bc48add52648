#include "diagnosis/install.h"

#include "base/format.h"
#include "knowledge/nvidia.h"

namespace gpuprep {
namespace {

std::string quoted_words(const Strings& items) {
  Strings quoted;
  for (const std::string& item : items) quoted.push_back(shell_quote(item));
  return join(quoted, " ");
}

std::string pip_command(const Python& python, const std::string& verb, const Strings& arguments) {
  const std::string executable = shell_quote(python.executable);
  if (python.installer == Installer::uv)
    return formatted("uv pip {} --python {} {}", verb, executable, quoted_words(arguments));
  return formatted("{} -m pip {}{} {}", executable, verb, verb == "uninstall" ? " -y" : "", quoted_words(arguments));
}

std::string conda_command(const Python& python, const Strings& arguments) {
  return formatted("{} install -p {} -c conda-forge {}", python.conda_program, shell_quote(python.prefix),
                   quoted_words(arguments));
}

/// A package manager takes a package for whole if its record is there, so what is damaged has to be forced.
std::string install_command(const Python& python, bool conda, const Strings& fresh, const Strings& again) {
  Strings commands;
  if (!fresh.empty()) commands.push_back(conda ? conda_command(python, fresh) : pip_command(python, "install", fresh));
  if (!again.empty()) {
    Strings arguments{"--force-reinstall", "--no-deps"};
    append(arguments, again);
    commands.push_back(conda ? conda_command(python, arguments) : pip_command(python, "install", arguments));
  }
  return "`" + join(commands, " && ") + "`";
}

std::string exactly(const Distribution& package) { return package.name + "==" + package.version; }

/// What the build asks of a package, else the soname's major version, which NVIDIA's packages share.
std::string requirement_for(const std::string& name, const std::string& soname, const Build& build) {
  const auto pin = build.pins.find(name);
  if (pin != build.pins.end() && !pin->second.empty())
    return name + (std::isdigit(pin->second[0]) != 0 ? "=" : "") + pin->second;
  const auto major = Version::parse(text_after(soname, ".so.").value_or(""));
  if (!major || major->part(0) == 0) return name;
  Version least{major->part(0)};
  for (const VersionRule& rule : build.version_rules) {
    if (soname.starts_with(rule.stem)) least = std::max(least, rule.least);
  }
  return formatted("{}>={},<{}", name, least.str(), major->part(0) + 1);
}

bool is_new_enough(const Distribution& package, const NvidiaLibrary& row, const std::string& soname,
                   const Build& build) {
  const auto version = Version::parse(package.version);
  const auto major = Version::parse(text_after(soname, ".so.").value_or(""));
  if (version && major && row.apart && version->part(0) != major->part(0)) return false;
  const auto pin = build.pins.find(package.name);
  if (pin != build.pins.end() && pin->second.starts_with("==") && version < Version::parse(pin->second.substr(2)))
    return false;
  return std::none_of(build.version_rules.begin(), build.version_rules.end(), [&](const VersionRule& rule) {
    return rule.stem == row.head &&
           (version < rule.least || (rule.refused && package.version.starts_with(rule.refused->str() + ".")));
  });
}

}  // namespace

std::optional<int> wheel_cuda_major(const Distribution& package) {
  const size_t at = package.name.rfind("-cu");
  if (package.conda || !package.name.starts_with("nvidia-") || at == std::string::npos) return std::nullopt;
  return parse_integer<int>(std::string_view(package.name).substr(at + 3));
}

std::string install_libraries(const Report& report, const Build& build, const Strings& sonames) {
  if (!report.python || build.native || !build.cuda) {
    return formatted("install {}, and name {} in CUDA_HOME or LD_LIBRARY_PATH", listing(sonames),
                     build.cuda ? formatted("that CUDA {} toolkit", build.cuda->part(0)) : "its folder");
  }
  const Python& python = *report.python;
  const int major = build.cuda->part(0);
  Strings fresh;
  Strings again;
  bool any_installed = false;
  for (const std::string& soname : sonames) {
    const NvidiaLibrary* row = nvidia_library(soname);
    if (row == nullptr) continue;
    std::string name = build.conda ? std::string(row->conda) : row->wheel_for(major);
    if (build.conda && major < 12 && !row->apart) name = "cudatoolkit";
    const Distribution* installed = python.package(name, build.conda);
    any_installed = any_installed || installed != nullptr;
    if (installed != nullptr && is_new_enough(*installed, *row, soname, build)) {
      add_once(again, exactly(*installed));
    } else {
      add_once(fresh,
               requirement_for(name, name == "cudatoolkit" ? toolkit_soname("libcublas", *build.cuda) : soname, build));
    }
  }
  if (fresh.empty() && again.empty()) return formatted("install the package that provides {}", listing(sonames));
  if (!build.conda && !any_installed && !build.with_cuda.empty() && fresh.size() > 1) fresh = {build.with_cuda};
  if (build.conda && major >= 12 && !fresh.empty()) fresh.push_back(formatted("cuda-version={}", major));
  return "install " + std::string(sonames.size() == 1 ? "it" : "them") + ": " +
         install_command(python, build.conda, fresh, again);
}

std::string install_toolchain(const Report& report, const Build& build) {
  const int major = build.cuda->part(0);
  if (!report.python || build.native)
    return formatted("install the CUDA {} toolkit's compiler, and name the toolkit in CUDA_HOME", major);
  // conda-forge has no compiler for CUDA 11, but NVIDIA's wheel serves there too.
  const bool conda = build.conda && major >= 12;
  Strings fresh;
  Strings again;
  const Strings names = conda         ? Strings{"cuda-nvcc-tools", "cuda-nvvm-tools"}
                        : major >= 13 ? Strings{"nvidia-cuda-nvcc", "nvidia-nvvm"}
                                      : Strings{formatted("nvidia-cuda-nvcc-cu{}", major)};
  for (const std::string& name : names) {
    const Distribution* installed = report.python->package(name, conda);
    if (installed != nullptr && Version::parse(installed->version) >= build.cuda->release()) {
      again.push_back(exactly(*installed));
    } else {
      fresh.push_back(requirement_for(name, toolkit_soname("libcublas", *build.cuda), build));
    }
  }
  return "install them: " + install_command(*report.python, conda, fresh, again);
}

std::string reinstall_framework(const Report& report, const Build& build) {
  if (!report.python || build.native) return "install or build " + build.title + " again";
  const std::string requirement =
      build.version ? build.package + "==" + build.version->substr(0, build.version->find('+')) : build.package;
  Strings again{requirement};
  for (const Distribution& package : report.python->packages) {
    const bool part = build.name == "jax" && (package.name == "jaxlib" || package.name.starts_with("jax-cuda"));
    if (part && package.conda == build.conda) again.push_back(exactly(package));
  }
  const bool lacks_part = build.name == "jax" && report.python->package("jaxlib", build.conda) == nullptr;
  return "install it afresh: " + install_command(*report.python, build.conda,
                                                 lacks_part ? Strings{requirement} : Strings(),
                                                 lacks_part ? Strings() : again);
}

std::optional<std::string> install_other_build(const Report& report, const Build& build) {
  if (!report.python || build.native) return std::nullopt;
  const Machine& host = report.host;
  // A CPU build joins the CUDA of the wheels that are there, which another framework may be using.
  std::vector<AlternativeBuild> alternatives = build.alternatives;
  std::stable_partition(alternatives.begin(), alternatives.end(), [&](const AlternativeBuild& alternative) {
    const auto& packages = report.python->packages;
    return !build.cuda && std::any_of(packages.begin(), packages.end(), [&](const Distribution& package) {
      return wheel_cuda_major(package) == alternative.cuda_major;
    });
  });
  for (const AlternativeBuild& alternative : alternatives) {
    if (host.cuda.cuda_version && host.cuda.cuda_version->part(0) < alternative.cuda_major) continue;
    const auto outside = [&](const CudaDevice& device) {
      return device.capability &&
             (device.capability < alternative.least_capability || device.capability > alternative.most_capability);
    };
    if (std::any_of(host.cuda.devices.begin(), host.cuda.devices.end(), outside)) continue;
    const std::string lead = formatted("install a CUDA {} build: ", alternative.cuda_major);
    if (build.conda) return lead + install_command(*report.python, true, alternative.conda, {});
    // Wheels of two CUDA majors overwrite each other's files, so the old ones go first.
    Strings removed;
    for (const Distribution& package : report.python->packages) {
      const bool other_major = build.cuda && wheel_cuda_major(package) == build.cuda->part(0) &&
                               build.cuda->part(0) != alternative.cuda_major;
      if (!package.conda && (other_major || has(alternative.replaces, package.name))) add_once(removed, package.name);
    }
    const std::string removal = removed.empty() ? "" : pip_command(*report.python, "uninstall", removed) + " && ";
    return lead + "`" + removal + pip_command(*report.python, "install", alternative.wheels) + "`";
  }
  return std::nullopt;
}

std::string untangle_wheels(const Python& python, const Strings& unwanted, const Strings& wanted) {
  return "keep one family: `" + pip_command(python, "uninstall", unwanted) + " && " +
         install_command(python, false, {}, wanted).substr(1);
}

std::string install_libstdcxx(const Report& report) {
  if (report.python && report.python->installer == Installer::conda) {
    return "install a newer one: " + install_command(*report.python, true, {"libstdcxx-ng>=13"}, {});
  }
  return "load a newer GCC's module, or put the folder of a newer libstdc++.so.6 first on LD_LIBRARY_PATH";
}

}  // namespace gpuprep
