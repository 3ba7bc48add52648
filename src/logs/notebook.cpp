// Source: "The Notebook file format" in the documentation of nbformat.
#include "logs/notebook.h"

#include <iterator>

#include "base/json.h"

namespace gpuprep {
namespace {

constexpr size_t notebook_nesting_limit = 256;

/// Reads a notebook's file byte by byte, and collects the text that is to be passed on.
class NotebookStream {
 public:
  NotebookStream(const std::function<std::string_view()>& next, const std::function<void(std::string_view)>& sink)
      : next_(next), sink_(sink) {}

  /// Passes on the collected text whenever it needs another chunk, so all of it has been passed on at the end.
  bool at_end() {
    if (!chunk_.empty()) return false;
    sink_(text_);
    text_.clear();
    chunk_ = next_();
    return chunk_.empty();
  }
  const char& front() const { return chunk_.front(); }
  /// Drops one byte, unless it is a newline.
  void skip() {
    if (front() == '\n') text_ += '\n';
    chunk_.remove_prefix(1);
  }
  void write(std::string_view text) { text_ += text; }

  template <typename Predicate>
  void copy_while(Predicate is_wanted) {
    for (; !at_end() && is_wanted(front()); chunk_.remove_prefix(1)) text_ += front();
  }

 private:
  const std::function<std::string_view()>& next_;
  const std::function<void(std::string_view)>& sink_;
  std::string_view chunk_;
  std::string text_;
};

/// Lets the JSON library read from a `NotebookStream`. An iterator without a stream is the end.
struct NotebookIterator : std::iterator_traits<std::istreambuf_iterator<char>> {
  explicit NotebookIterator(NotebookStream* source = nullptr) : stream(source) {}

  char operator*() const { return stream->front(); }
  NotebookIterator& operator++() {
    stream->skip();
    return *this;
  }
  bool operator==(const NotebookIterator& other) const { return is_end() == other.is_end(); }
  bool is_end() const { return stream == nullptr || stream->at_end(); }

  NotebookStream* stream;
};

/// Writes the strings that cells printed to the stream. Returning false from a function stops the JSON parser.
class CellOutputHandler : public nlohmann::json_sax<SavedJson> {
 public:
  explicit CellOutputHandler(NotebookStream& stream) : stream_(stream) {}

  bool is_too_deep() const { return levels_.size() > notebook_nesting_limit; }

  bool key(std::string& name) override {
    levels_.back().key = name.substr(0, kept_bytes);
    return true;
  }
  bool string(std::string& value) override {
    if (levels_.empty() || !levels_.back().in_outputs) return true;
    const std::string& field = levels_.back().key;
    if (field == "ename" || field == "evalue") {
      error_ += as_one_line(value.substr(0, kept_bytes)) + (field == "ename" ? ": " : " ");
      error_.resize(std::min(error_.size(), kept_bytes));
    } else if (field == "traceback") {
      has_traceback_ = true;
      stream_.write(as_one_line(std::move(value)) + "\r");
    } else if (field == "text" || field == "text/plain") {
      stream_.write(as_one_line(std::move(value)));
    }
    return true;
  }
  bool start_object(size_t /*size*/) override { return enter(); }
  bool start_array(size_t /*size*/) override { return enter(); }
  bool end_object() override {
    levels_.pop_back();
    if (!levels_.empty() && levels_.back().key == "outputs") end_output();
    return true;
  }
  bool end_array() override {
    levels_.pop_back();
    return true;
  }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

  /// `token` runs from the start of the last string or number. If the file was cut or damaged inside a string that a
  /// cell printed, this is the only sight of that string.
  bool parse_error(size_t /*byte*/, const std::string& token, const SavedJson::exception& /*why*/) override {
    end_output();
    const bool is_broken_string = token.starts_with('"') && !SavedJson::accept(token.substr(0, token.rfind('"') + 1));
    if (is_broken_string && !levels_.empty() && levels_.back().in_outputs &&
        has(Strings{"text", "text/plain", "traceback", "evalue"}, levels_.back().key))
      stream_.write(std::string_view(token).substr(1));
    return false;
  }

 private:
  static constexpr size_t kept_bytes = 4096;

  /// An object or array that is open.
  struct Level {
    std::string key;  ///< The key of the value that is being read. An array has its parent's.
    bool in_outputs = false;
  };

  static std::string as_one_line(std::string text) {
    std::erase(text, '\0');
    for (char& c : text) {
      if (c == '\n') c = '\r';
      if (c == '\t' || c == '\b' || c == '\f') c = ' ';
    }
    return text;
  }

  bool enter() {
    Level level = levels_.empty() ? Level() : levels_.back();
    level.in_outputs = level.in_outputs || level.key == "outputs";
    levels_.push_back(std::move(level));
    return !is_too_deep();
  }

  /// A traceback repeats the error's name and value, so those are written only if there is none.
  void end_output() {
    if (!has_traceback_) stream_.write(error_);
    stream_.write("\r");
    error_.clear();
    has_traceback_ = false;
  }

  NotebookStream& stream_;
  std::vector<Level> levels_;
  std::string error_;
  bool has_traceback_ = false;
};

}  // namespace

bool is_notebook(std::string_view start) {
  start = trim(start);
  if (start.starts_with("```")) start = trim(text_after(start, "\n").value_or(""));
  if (!start.starts_with('{')) return false;
  const std::string_view first = trim(start.substr(1));
  if (first.starts_with("\"cells\"") || first.starts_with("\"nbformat")) return true;
  return first.starts_with("\"metadata\"") && (contains(first, "\"nbformat\"") || contains(first, "\"kernelspec\""));
}

Result<void> read_notebook(const std::function<std::string_view()>& next,
                           const std::function<void(std::string_view)>& sink) {
  NotebookStream stream(next, sink);
  stream.copy_while([](char c) { return c != '{'; });
  // `cat *.ipynb` gives several notebooks in a row.
  while (!stream.at_end() && stream.front() == '{') {
    CellOutputHandler handler(stream);
    const bool is_whole = SavedJson::sax_parse(NotebookIterator(&stream), NotebookIterator(), &handler,
                                               SavedJson::input_format_t::json, /*strict=*/false);
    if (handler.is_too_deep()) return fail("it is a notebook nested deeper than {} levels", notebook_nesting_limit);
    if (!is_whole) break;
    stream.copy_while([](char c) { return contains(" \t\r\n", {&c, 1}); });
  }
  stream.copy_while([](char /*c*/) { return true; });
  return {};
}

}  // namespace gpuprep
