#include "logs/reader.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "fs/real.h"

namespace gpuprep {
namespace {

constexpr size_t read_bytes = size_t{64} << 10U;

struct Compression {
  std::string_view magic;
  std::string_view reader;
};

constexpr std::array<Compression, 5> compressions{{{"\x1f\x8b", "zcat"},
                                                   {"\x28\xb5\x2f\xfd", "zstdcat"},
                                                   {"\xfd\x37zXZ", "xzcat"},
                                                   {"BZh91AY", "bzcat"},
                                                   {"PK\x03\x04", "unzip -p"}}};

}  // namespace

Result<void> LogReader::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view chunk = bytes.substr(0, begun_ ? read_bytes : read_bytes - start_.size());
    bytes.remove_prefix(chunk.size());
    Result<void> taken;
    if (begun_) {
      taken = pass(utf16_ ? utf16_->feed(chunk) : chunk);
    } else if (start_.append(chunk).size() == read_bytes) {
      taken = begin();
    }
    if (!taken) return taken;
  }
  return {};
}

Result<Explanation> LogReader::finish() {
  if (const auto begun = begun_ ? Result<void>() : begin(); !begun) return failure_of(begun);
  return explanation_of(scanner_.finish());
}

Result<void> LogReader::begin() {
  begun_ = true;
  for (const Compression& compression : compressions) {
    if (!start_.starts_with(compression.magic)) continue;
    return fail("it is compressed; use `{} FILE | gpuprep explain -`", compression.reader);
  }
  utf16_ = Utf16Decoder::detect(start_);
  std::string_view text = utf16_ ? utf16_->feed(start_) : start_;
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (NotebookText::detect(text)) notebook_.emplace();
  return pass(text);
}

Result<void> LogReader::pass(std::string_view text) {
  const Result<std::string_view> printed = notebook_ ? notebook_->feed(text) : text;
  if (!printed) return failure_of(printed);
  scanner_.feed(escapes_.feed(*printed));
  return {};
}

Result<Explanation> explain_log(std::string_view bytes) {
  LogReader reader;
  return reader.feed(bytes).and_then([&] { return reader.finish(); });
}

Result<Explanation> explain_file(const std::string& path) {
  const auto file = open_input(path);
  if (!file) return failure_of(file);
  const std::string name = path == "-" ? "standard input" : path;
  const auto named = [&](const Error& error) { return fail("cannot read {}: {}", name, error.message); };
  LogReader reader;
  std::string buffer(read_bytes, '\0');
  for (ssize_t count = 0; (count = read(file->get(), buffer.data(), buffer.size())) != 0;) {
    if (count > 0) {
      if (const auto fed = reader.feed({buffer.data(), static_cast<size_t>(count)}); !fed) return named(fed.error());
    } else if (errno == EAGAIN) {
      pollfd ready{file->get(), POLLIN, 0};
      poll(&ready, 1, -1);
    } else if (errno != EINTR) {
      return fail_system("read", name);
    }
  }
  auto explanation = reader.finish();
  if (!explanation) return named(explanation.error());
  return explanation;
}

}  // namespace gpuprep
