// The lines are those of _dl_map_object in glibc's dl-load.c, and of call_init in dl-init.c.
#include "loader/trace.h"

#include "loader/model.h"

namespace gpuprep {

LoaderTrace read_loader_trace(std::string_view errors) {
  LoaderTrace trace;
  const auto without_namespace = [](std::string_view text) { return std::string(text.substr(0, text.rfind(" ["))); };
  for (const std::string& line : words(errors, "\n")) {
    // "      1234:\tfile=libfoo.so [0];  dynamically loaded by /lib/libbar.so [0]"
    const size_t tab = line.find(":\t");
    if (tab == std::string::npos || !parse_integer<int>(trim(std::string_view(line).substr(0, tab)))) {
      trace.other_text += line + "\n";
      continue;
    }
    const std::string_view text = std::string_view(line).substr(tab + 2);
    if (const auto path = text_after(text, "calling init: ")) trace.initialized.emplace_back(*path);
    if (!text.starts_with("file=") || trace.opens.size() >= LoaderModel::object_limit) continue;
    const std::string name = without_namespace(text.substr(5, text.find(";  ") - 5));
    if (const auto caller = text_after(text, ";  dynamically loaded by ")) {
      trace.opens.push_back({without_namespace(*caller), {name}});
    } else if (contains(text, ";  needed by ") && !trace.opens.empty()) {
      trace.opens.back().names.push_back(name);
    }
  }
  return trace;
}

}  // namespace gpuprep
