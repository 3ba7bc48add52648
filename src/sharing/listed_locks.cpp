// Source: proc_locks(5), and proc_pid_fdinfo(5), whose `lock:` lines have the same form.
#include "sharing/listed_locks.h"

#include <sys/sysmacros.h>
// They would also replace the names of other functions.
#undef major
#undef minor

#include "fs/real.h"

namespace gpuprep {
namespace {

constexpr size_t lock_list_limit_bytes = size_t{256} << 20U;

/// A line is "7: OFDLCK ADVISORY  READ -1 00:19:1 200 200".
void add_offsets(std::vector<uint64_t>& offsets, const std::string& text, const FileIdentity& file) {
  const std::string name =
      formatted(" -1 {:02x}:{:02x}:{} ", gnu_dev_major(file.device), gnu_dev_minor(file.device), file.inode);
  for (size_t at = 0; (at = text.find(name, at)) != std::string::npos;) {
    at += name.size();
    const auto offset = parse_integer<uint64_t>(std::string_view(text).substr(at, text.find(' ', at) - at));
    if (offset) offsets.push_back(*offset);
  }
}

}  // namespace

std::vector<std::vector<uint64_t>> listed_locks(const std::vector<FileIdentity>& files) {
  std::string text;
  // The kernel resumes each page by counting lines, so a lock that goes meanwhile hides another from one reading.
  for (int reading = 0; reading < 2; ++reading)
    text += real_filesystem().read("/proc/locks", lock_list_limit_bytes).value_or("");
  std::vector<std::vector<uint64_t>> lists;
  for (const FileIdentity& file : files) {
    std::vector<uint64_t>& offsets = lists.emplace_back();
    add_offsets(offsets, text, file);
    std::sort(offsets.begin(), offsets.end());
    offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
  }
  return lists;
}

std::vector<int> processes_with_lock(const Strings& file_names, uint64_t offset) {
  const Filesystem& files = real_filesystem();
  const std::string range = formatted(" {0} {0}\n", offset);
  std::vector<int> pids;
  for (const std::string& name : files.names_in("/proc")) {
    const auto pid = parse_integer<int>(name);
    if (!pid) continue;
    const auto has_lock = [&](const std::string& number) {
      const auto target = files.link_target(formatted("/proc/{}/fd/{}", name, number));
      return target && has(file_names, paths::name(*target)) &&
             contains(files.read(formatted("/proc/{}/fdinfo/{}", name, number)).value_or(""), range);
    };
    const Strings numbers = files.names_in(formatted("/proc/{}/fd", name));
    if (std::any_of(numbers.begin(), numbers.end(), has_lock)) pids.push_back(*pid);
  }
  return pids;
}

}  // namespace gpuprep
