#pragma once

#include <functional>
#include <map>

#include "base/result.h"
#include "report/srun_chunks.h"

namespace gpuprep {

constexpr size_t document_limit_bytes = size_t{4} << 20U;
constexpr size_t document_limit_depth = 32;

/// A JSON object that was found among other text, or the reason why some lines are not one.
struct FoundDocument {
  size_t line = 0;  ///< Where it starts, from 1.
  Result<std::string> text;
};

/// Finds the JSON objects in what many tasks wrote to one pipe. An object may be on one line or many, and in an array.
/// Lines may start with a launcher's label ("0: ", "n1: ", "[0] ", "[1,0]<stdout>:"), and those of different labels may
/// be mixed. So may the pieces of reports that have checksums. Only braces and strings are checked here.
class JsonSplitter {
 public:
  explicit JsonSplitter(std::function<void(FoundDocument)> sink) : sink_(std::move(sink)) {}
  /// Takes the input in pieces of any size.
  void feed(std::string_view bytes);
  void finish();

 private:
  struct Draft {
    size_t line = 0;
    std::string text{};
    size_t depth = 0;
    bool in_string = false;
    bool escaped = false;
    bool refused = false;  ///< It passed a limit, and the rest of it is skipped.
  };

  void take_line(std::string_view line);
  /// A line of an array of reports may be of any length, so it is taken a part at a time.
  void take_part_of_long_line();
  void scan(std::string_view line, size_t number);
  /// Takes the objects of `line` from `start` on. Returns whether it held nothing else.
  bool scan_objects(std::string_view label, std::string_view line, size_t start, size_t number);
  /// Returns what follows the object's end, or nothing while it is open.
  std::optional<std::string_view> extend(Draft& draft, std::string_view text);
  void abandon(const Draft& draft);

  std::function<void(FoundDocument)> sink_;
  ChunkJoiner joiner_;
  std::string partial_;
  std::optional<std::string> long_label_;  ///< This is the label of a long line that has been partly read.
  bool long_line_refused_ = false;
  bool after_return_ = false;
  size_t line_ = 0;
  std::map<std::string, Draft, std::less<>> drafts_;  ///< By label.
};

}  // namespace gpuprep
