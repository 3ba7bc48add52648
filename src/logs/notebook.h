#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpuprep {

/// Takes what the cells of a saved Jupyter notebook printed, a chunk at a time, leaving out code and pictures.
///
/// A JSON library would hold each string whole, and refuse a file that was cut short. The file's own newlines are
/// passed on and those within strings become carriage returns, so that line numbers are those of the file.
class NotebookText {
 public:
  static constexpr size_t nesting_limit = 256;

  /// Whether a file that starts so is a notebook, perhaps pasted into a Markdown fence.
  static bool detect(std::string_view start);
  /// Valid until the next call.
  Result<std::string_view> feed(std::string_view bytes);

 private:
  /// An object or array that is open.
  struct Level {
    bool object;
    std::string key;  ///< Of the value being read. An array has that of its parent.
    bool in_outputs;
  };

  Result<void> take_structure(char c);
  void open_string();
  void take_escaped(char c);
  void put(std::string_view text);

  std::vector<Level> levels_;
  bool expects_key_ = false;
  bool in_string_ = false;
  std::string* destination_ = nullptr;  ///< Of the current string, if it is wanted.
  std::string escape_;                  ///< An unfinished one, from its backslash.
  std::string key_;
  std::string error_;  ///< An error's name and value, which count only if it has no traceback to repeat them.
  bool has_traceback_ = false;
  std::string output_;
};

}  // namespace gpuprep
