// Drops harmless messages where they are written. Every other write reaches glibc as the one call that it was.
#include <sys/uio.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <ctime>

#include "preload/library/state.h"

namespace gpuprep::hooks {

int checked_vsnprintf(char*, size_t, int flag, size_t, const char*, va_list) __asm__("__vsnprintf_chk");

namespace {

// The filter must not slow down a program that floods standard error. So a write is examined in full only while a byte
// allowance lasts, which refills with time. After that, only the harmless lines at the start of a write are dropped,
// and only its start is recorded for explaining a failure.
constexpr int64_t full_allowance_bytes = int64_t{1} << 20U;
constexpr int64_t allowance_bytes_per_ms = 1024;
constexpr int64_t bytes_charged_per_write = 64;
/// A longer write of a flood is not looked at: such writes push this library's own data out of the processor's cache.
constexpr size_t flood_message_limit_bytes = 512;
/// Even the coarse clock costs too much, so it is read for only one write in so many.
constexpr unsigned writes_per_refill = 32;

/// Threads may race on these, at the cost of a line that is not dropped.
template <typename Value>
struct Relaxed {
  std::atomic<Value> value;
  Value get() const { return value.load(std::memory_order_relaxed); }
  void set(Value changed) { value.store(changed, std::memory_order_relaxed); }
};
constinit Relaxed<int64_t> allowance_bytes{full_allowance_bytes};
constinit Relaxed<int64_t> refilled_ms{};
constinit Relaxed<unsigned> writes{};
constinit Relaxed<LogFilter::Continuation> last_continuation{};
/// A flood cannot afford a system call for each write, so it relies on earlier answers: whether descriptor 2 was
/// standard error, and which pages could be read. Each page is kept as its number plus 1.
constinit Relaxed<bool> was_standard_error{};
constinit std::array<Relaxed<uintptr_t>, 64> readable_pages{};

__attribute__((noinline)) void refill_allowance() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
  allowance_bytes.set(
      std::min(allowance_bytes.get() + (now_ms - refilled_ms.get()) * allowance_bytes_per_ms, full_allowance_bytes));
  refilled_ms.set(now_ms);
}

inline __attribute__((always_inline)) bool may_examine_whole(size_t size) {
  writes.set(writes.get() + 1);
  if (writes.get() % writes_per_refill == 1) refill_allowance();
  const int64_t left = allowance_bytes.get() - bytes_charged_per_write -
                       static_cast<int64_t>(std::min<size_t>(size, full_allowance_bytes));
  if (left >= 0) allowance_bytes.set(left);
  return left >= 0;
}

inline __attribute__((always_inline)) bool was_readable(const char* byte) {
  const uintptr_t page = reinterpret_cast<uintptr_t>(byte) / least_page_bytes + 1;
  Relaxed<uintptr_t>& known = readable_pages[page % readable_pages.size()];
  if (known.get() != page && is_readable(byte, 1)) known.set(page);
  return known.get() == page;
}

std::string_view part_of(std::string_view bytes, const LogFilter::Kept& kept, size_t index) {
  return {bytes.data() + kept.parts[index].begin, kept.parts[index].end - kept.parts[index].begin};
}

void record(SharedLog& log, std::string_view bytes, const LogFilter::Kept& kept, bool whole) {
  for (size_t i = 0; i < kept.dropped_count; ++i) log.dropped[kept.dropped[i]].fetch_add(1, std::memory_order_relaxed);
  for (size_t i = 0; i < kept.part_count; ++i) {
    const std::string_view part = part_of(bytes, kept, i);
    whole ? log.add(part) : log.add_from_flood(part);
  }
}

__attribute__((noinline)) bool apply_filter(const LogFilter& filter, SharedLog* log, std::string_view bytes, bool whole,
                                            LogFilter::Kept& kept) {
  LogFilter::Continuation continuation = last_continuation.get();
  filter.apply(bytes, whole, continuation, kept);
  // After `fstat` the next write to a file must update its timestamps, so a flood asks only before it drops a line.
  if (!kept.whole || !was_standard_error.get() || allowance_bytes.get() > full_allowance_bytes / 2)
    was_standard_error.set(has_standard_error());
  if (!was_standard_error.get()) return false;
  last_continuation.set(continuation);
  if (log != nullptr) record(*log, bytes, kept, whole);
  return !kept.whole;
}

/// Returns whether anything is to be dropped. In a flood, the usual path makes no function call.
inline __attribute__((always_inline)) bool examine(std::string_view bytes, LogFilter::Kept& kept) {
  const State& self = state();
  const LogFilter* const filter = self.filter.load(std::memory_order_acquire);
  if (filter == nullptr || bytes.empty() || self.sandboxed.load(std::memory_order_relaxed)) return false;
  const bool whole = may_examine_whole(bytes.size());
  if (!whole && bytes.size() > flood_message_limit_bytes) {
    if (self.log != nullptr) self.log->mid_line.store(true, std::memory_order_relaxed);
    return false;
  }
  if (whole ? !is_readable(bytes.data(), bytes.size()) : !was_readable(&bytes.front()) || !was_readable(&bytes.back()))
    return false;
  if (!whole && last_continuation.get() == LogFilter::Continuation::none && !filter->may_start_with_noise(bytes)) {
    if (self.log != nullptr && was_standard_error.get()) self.log->add_from_flood(bytes);
    return false;
  }
  return apply_filter(*filter, self.log, bytes, whole, kept);
}

/// Writes the kept parts in one system call, so that the write is as atomic as the original. Dropped bytes count as
/// written.
__attribute__((noinline)) ssize_t write_kept(std::string_view bytes, const LogFilter::Kept& kept) {
  std::array<iovec, std::tuple_size_v<decltype(kept.parts)>> pieces{};
  for (size_t i = 0; i < kept.part_count; ++i) {
    const std::string_view part = part_of(bytes, kept, i);
    pieces[i] = {const_cast<char*>(part.data()), part.size()};
  }
  const ssize_t written =
      kept.part_count > 0 ? writev(STDERR_FILENO, pieces.data(), static_cast<int>(kept.part_count)) : 0;
  if (written < 0) return written;
  auto left = static_cast<size_t>(written);
  for (size_t i = 0; i < kept.part_count; left -= pieces[i++].iov_len) {
    if (left < pieces[i].iov_len) return static_cast<ssize_t>(kept.parts[i].begin + left);
  }
  return static_cast<ssize_t>(bytes.size());
}

size_t next_fwrite(const void* data, size_t size, size_t count, FILE* stream) {
  return next<size_t(const void*, size_t, size_t, FILE*)>(Function::fwrite)(data, size, count, stream);
}

/// Writes the kept parts to `stderr`, and returns how many of the bytes were written or dropped.
size_t put_kept(std::string_view bytes, const LogFilter::Kept& kept) {
  for (size_t i = 0; i < kept.part_count; ++i) {
    const std::string_view part = part_of(bytes, kept, i);
    if (const size_t count = next_fwrite(part.data(), 1, part.size(), stderr); count < part.size())
      return kept.parts[i].begin + count;
  }
  return bytes.size();
}

int next_print(FILE* stream, int flag, const char* format, va_list arguments) {
  return next<int(FILE*, int, const char*, va_list)>(Function::__vfprintf_chk)(stream, flag, format, arguments);
}

/// It is not inlined, so that printing to other streams does not take this much of the stack.
__attribute__((noinline)) int print_filtered(int flag, const char* format, va_list arguments) {
  std::array<char, LogFilter::line_limit_bytes> text;
  va_list copy;
  va_copy(copy, arguments);
  const int length = checked_vsnprintf(text.data(), text.size(), flag, text.size(), format, copy);
  va_end(copy);
  const std::string_view bytes(text.data(), std::min(static_cast<size_t>(std::max(length, 0)), text.size() - 1));
  LogFilter::Kept kept;
  const bool drops = examine(bytes, kept);
  if (length <= 0 || bytes.size() != static_cast<size_t>(length)) return next_print(stderr, flag, format, arguments);
  const size_t written = drops ? put_kept(bytes, kept) : next_fwrite(bytes.data(), 1, bytes.size(), stderr);
  return written == bytes.size() ? length : -1;
}

/// `flag` is that of _FORTIFY_SOURCE, and 0 without it.
int print(FILE* stream, int flag, const char* format, va_list arguments) {
  const bool filtered = stream == stderr && state().filter.load(std::memory_order_relaxed) != nullptr;
  return filtered ? print_filtered(flag, format, arguments) : next_print(stream, flag, format, arguments);
}

}  // namespace

ssize_t hook_write(int descriptor, const void* data, size_t size) GPUPREP_HOOK(write);
ssize_t hook_write(int descriptor, const void* data, size_t size) {
  if (descriptor == STDERR_FILENO) {
    const std::string_view bytes(static_cast<const char*>(data), size);
    if (LogFilter::Kept kept; examine(bytes, kept)) return write_kept(bytes, kept);
  }
  return next<ssize_t(int, const void*, size_t)>(Function::write)(descriptor, data, size);
}

size_t hook_fwrite(const void* data, size_t size, size_t count, FILE* stream) GPUPREP_HOOK(fwrite);
size_t hook_fwrite(const void* data, size_t size, size_t count, FILE* stream) {
  if (stream == stderr) {
    const std::string_view bytes(static_cast<const char*>(data), size * count);
    if (LogFilter::Kept kept; examine(bytes, kept)) return put_kept(bytes, kept) / size;
  }
  return next_fwrite(data, size, count, stream);
}

int hook_fputs(const char* text, FILE* stream) GPUPREP_HOOK(fputs);
int hook_fputs(const char* text, FILE* stream) {
  if (stream == stderr) {
    const std::string_view bytes(text);
    if (LogFilter::Kept kept; examine(bytes, kept)) return put_kept(bytes, kept) == bytes.size() ? 1 : EOF;
  }
  return next<int(const char*, FILE*)>(Function::fputs)(text, stream);
}

int hook_vfprintf(FILE* stream, const char* format, va_list arguments) GPUPREP_HOOK(vfprintf);
int hook_vfprintf(FILE* stream, const char* format, va_list arguments) { return print(stream, 0, format, arguments); }

int hook_vfprintf_chk(FILE* stream, int flag, const char* format, va_list arguments) GPUPREP_HOOK(__vfprintf_chk);
int hook_vfprintf_chk(FILE* stream, int flag, const char* format, va_list arguments) {
  return print(stream, flag, format, arguments);
}

int hook_fprintf(FILE* stream, const char* format, ...) GPUPREP_HOOK(fprintf);
int hook_fprintf(FILE* stream, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = print(stream, 0, format, arguments);
  va_end(arguments);
  return result;
}

int hook_fprintf_chk(FILE* stream, int flag, const char* format, ...) GPUPREP_HOOK(__fprintf_chk);
int hook_fprintf_chk(FILE* stream, int flag, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = print(stream, flag, format, arguments);
  va_end(arguments);
  return result;
}

}  // namespace gpuprep::hooks
