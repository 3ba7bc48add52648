#include "model/report.h"

namespace gpuprep {

std::string_view name_of(Basis basis) {
  return std::array<std::string_view, 3>{"tested", "untested", "trial"}.at(static_cast<size_t>(basis));
}

const Library* Observed::library(std::string_view stem) const {
  const auto found = std::find_if(libraries.begin(), libraries.end(),
                                  [&](const Library& library) { return library.soname.stem() == stem; });
  return found == libraries.end() ? nullptr : &*found;
}

std::vector<const Observed*> Report::all() const {
  const std::vector<Observed*> both = const_cast<Report*>(this)->all();
  return {both.begin(), both.end()};
}

std::vector<Observed*> Report::all() {
  std::vector<Observed*> both;
  for (auto* group : {&frameworks, &packages}) {
    for (Observed& one : *group) both.push_back(&one);
  }
  return both;
}

std::vector<const Observed*> Report::engines() const {
  std::vector<const Observed*> found = all();
  std::erase_if(found, [](const Observed* one) { return one->is_package() && !one->standalone; });
  return found;
}

const Observed* Report::parent_of(const Component& package) const {
  for (const Observed& framework : frameworks) {
    if (package.parent && framework.data == package.parent->data && !framework.is_native()) return &framework;
  }
  return nullptr;
}

const Observed* Report::named(const std::string& name) const {
  for (const Observed* one : all()) {
    if (one->name == name) return one;
  }
  return nullptr;
}

}  // namespace gpuprep
