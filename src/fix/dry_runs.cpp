#include "fix/dry_runs.h"

#include "base/json.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

Result<PackageChanges> read_json_plan(std::string_view text, std::string_view program,
                                      const std::function<void(const SavedJson&, PackageChanges&)>& read) {
  PackageChanges changes;
  try {
    read(SavedJson::parse(text), changes);
  } catch (const SavedJson::exception&) {
    return fail("{} gave its plan in a form that gpuprep cannot read", program);
  }
  return changes;
}

std::string name_in(const SavedJson& package) { return package_name(package.at("name").get<std::string>()); }

/// conda calls the build `build_string` in some lists, and `build` in others.
std::string conda_release(const SavedJson& package) {
  const char* build = package.contains("build") ? "build" : "build_string";
  return package.at("version").get<std::string>() + " " + package.at(build).get<std::string>();
}

}  // namespace

Result<PackageChanges> read_pip_report(std::string_view text) {
  return read_json_plan(text, "pip", [](const SavedJson& report, PackageChanges& changes) {
    for (const SavedJson& one : report.at("install"))
      changes.push_back({name_in(one.at("metadata")), false, "", one.at("metadata").at("version")});
  });
}

PackageChanges read_uv_dry_run(std::string_view text) {
  PackageChanges removed;
  PackageChanges added;
  // " - six==1.15.0", " + six==1.16.0", " + mine @ file:///home/me/mine"; a tilde stands for a reinstall.
  for (const std::string& line : split(text, "\n")) {
    const Strings parts = words(line);
    if (!line.starts_with(' ') || parts.size() < 2 || !has(Strings{"-", "+", "~"}, parts[0])) continue;
    const size_t sign = parts[1].find("==");
    PackageChange change{package_name(parts[1].substr(0, sign))};
    if (parts[0] != "-") change.to = sign == std::string::npos ? PackageChange::from_source : parts[1].substr(sign + 2);
    (parts[0] == "-" ? removed : added).push_back(std::move(change));
  }
  append(removed, added);
  return removed;
}

PackageChanges read_poetry_dry_run(std::string_view text) {
  PackageChanges changes;
  // "  - Installing idna (3.7)", "  - Updating six (1.15.0 -> 1.16.0)". A path or a commit may follow a version.
  for (const std::string& line : split(text, "\n")) {
    const Strings parts = words(line, " ()\r");
    if (parts.size() < 4 || !has(Strings{"Installing", "Updating", "Downgrading", "Removing"}, parts[1]) ||
        contains(line, "): Skipped"))
      continue;
    const auto arrow = std::find(parts.begin(), parts.end() - 1, "->");
    const std::string& version = arrow != parts.end() - 1 ? *(arrow + 1) : parts[3];
    changes.push_back({package_name(parts[2]), false, "", parts[1] == "Removing" ? "" : version});
  }
  return changes;
}

Result<PackageChanges> read_conda_dry_run(std::string_view text) {
  return read_json_plan(text, "conda", [](const SavedJson& plan, PackageChanges& changes) {
    const SavedJson actions = plan.value("actions", SavedJson::object());
    for (const SavedJson& one : actions.value("UNLINK", SavedJson::array())) changes.push_back({name_in(one), true});
    for (const SavedJson& one : actions.value("LINK", SavedJson::array())) {
      PackageChange& change = changes.emplace_back(PackageChange{name_in(one), true, "", conda_release(one), 0});
      for (const SavedJson& fetched : actions.value("FETCH", SavedJson::array())) {
        if (name_in(fetched) == change.name) change.download_bytes = fetched.at("size").get<uint64_t>();
      }
    }
  });
}

Result<PackageChanges> read_pixi_list(std::string_view text) {
  return read_json_plan(text, "pixi", [](const SavedJson& packages, PackageChanges& changes) {
    for (const SavedJson& one : packages) {
      PackageChange& change = changes.emplace_back(PackageChange{name_in(one), one.at("kind") == "conda"});
      const bool has_version = one.at("version").is_string() && !one.at("version").get<std::string>().empty();
      change.to = !has_version   ? PackageChange::from_source
                  : change.conda ? conda_release(one)
                                 : one.at("version").get<std::string>();
      // For a wheel, pixi gives the size of its cache entry instead.
      if (change.conda && one.at("size_bytes").is_number())
        change.download_bytes = one.at("size_bytes").get<uint64_t>();
    }
  });
}

}  // namespace gpuprep
