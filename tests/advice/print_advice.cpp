// print_advice CPU ABI: for each release of each framework, alone and beside its extensions, on a range of machines,
// prints the index and the requirements of every install that would be advised in its place.
#include <iostream>
#include <set>

#include "advice/advise.h"
#include "advice/fit.h"
#include "diagnosis/install_advice.h"
#include "memory_filesystem.h"
#include "packages/hooks/hooks.h"

namespace gpuprep {
namespace {

class Setting {
 public:
  Setting(const std::shared_ptr<const Knowledge>& knowledge, const WheelPlatform& platform) : platform_(platform) {
    report_.knowledge = knowledge;
    python_.prefix = "/env";
    python_.path = {"/usr/lib/python" + platform.abi + ".zip", "/env/site-packages"};
  }

  void install(const std::string& name, const Release& release) {
    const std::string record = "/env/site-packages/" + name;
    python_.packages.push_back({name, release.version, record});
    files_.put(record + "/METADATA", {.content = "Requires-Dist: " + join(release.requirements, "\nRequires-Dist: ")});
    Build build = build_of(name, release, *report_.knowledge);
    if (build.data->is_framework) {
      report_.frameworks.emplace_back().build = std::move(build);
    } else if (!build.data->parent.empty()) {
      const Build& parent = report_.frameworks.front().build;
      build.parent = {parent.data, parent.package, parent.version, parent.cuda};
      build.contents = std::make_shared<const Contents>(
          Contents{.record = record, .site = "", .binaries = {{.path = "", .framework = parent.name}}});
      report_.packages.emplace_back().build = std::move(build);
    }
  }

  /// The newest release of `name` that asks for the installed framework, if there is one.
  void add_extension(const std::string& name) {
    const Build& parent = report_.frameworks.front().build;
    const auto asks_for_it = [&](const std::string& text) {
      const auto one = Requirement::parse(text);
      return one && one->name == parent.package && one->allows(parent.version.value_or(""));
    };
    const Release* newest = nullptr;
    for (const Release& row : report_.knowledge->releases.of(name).releases) {
      if (row.index.empty() && has_wheel(row, platform_) &&
          std::any_of(row.requirements.begin(), row.requirements.end(), asks_for_it))
        newest = &row;
    }
    if (newest != nullptr) install(name, *newest);
  }

  void print(std::set<std::string>& lines) {
    report_.python = std::make_shared<const Python>(python_);
    const std::pair<Version, Version> machines[] = {{{11, 4}, {3, 7}}, {{11, 4}, {8, 0}}, {{12, 2}, {6, 0}},
                                                    {{12, 2}, {9, 0}}, {{13, 0}, {7, 0}}, {{13, 0}, {12, 0}}};
    for (const auto& [driver, card] : machines) {
      Report report = report_;
      report.host.cuda.cuda_version = driver;
      report.host.cuda.devices.emplace_back().capability = card;
      report.findings.emplace_back().remedies = install_other_build(report, report.frameworks.front().build);
      advise(report, files_, {platform_.cpu, platform_.glibc, {}, "", ""});
      for (const Remedy& remedy : report.findings.front().remedies) {
        const auto* step = std::get_if<Remedy::Install>(&remedy.action);
        if (step != nullptr && !step->force)
          lines.insert((step->index.empty() ? "-" : step->index) + " " + join(step->requirements, " "));
      }
    }
  }

 private:
  WheelPlatform platform_;
  MemoryFilesystem files_;
  Python python_;
  Report report_;
};

std::set<std::string> advice_for(const WheelPlatform& platform) {
  const auto knowledge = load_knowledge(MemoryFilesystem(), {}).value();
  std::set<std::string> lines;
  for (const char* name : {"torch", "tensorflow", "jax", "onnxruntime-gpu"}) {
    for (const Release& release : knowledge->releases.of(name).releases) {
      if (!release.index.empty() || !has_wheel(release, platform)) continue;
      Setting setting(knowledge, platform);
      setting.install(name, release);
      setting.print(lines);
      for (const Strings& more :
           {Strings{"torchvision", "torchaudio", "tf-keras", "tensorflow-text"}, Strings{"bitsandbytes", "xformers"}}) {
        for (const std::string& extension : more) setting.add_extension(extension);
        if (name[0] == 't') setting.print(lines);
      }
    }
  }
  return lines;
}

}  // namespace
}  // namespace gpuprep

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  if (count != 3) return 2;
  for (const std::string& line : gpuprep::advice_for({arguments[1], gpuprep::Version{2, 35}, arguments[2]}))
    std::cout << line << '\n';
}
