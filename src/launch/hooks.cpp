#include "launch/hooks.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fs/real.h"
#include "launch/link_directory.h"
#include "launch/supervisor_support.h"
#include "preload/target.h"

namespace gpuprep {
namespace {

constexpr unsigned char hooks_bytes[] = {
#include "hooks.inc"
};

/// Returns, in order, what a ring buffer still holds after `size` bytes were written to it.
std::string ring_text(std::string_view ring, uint64_t size) {
  const size_t next = size % ring.size();
  return formatted("{}{}", size < ring.size() ? "" : ring.substr(next), ring.substr(0, next));
}

}  // namespace

Result<std::string> provide_hooks(const std::string& rules, const std::string& links, Strings roots) {
  if (!links.empty()) roots.insert(roots.begin(), paths::parent(links));
  std::erase_if(roots, [](const std::string& root) { return contains(root, " "); });  // LD_PRELOAD splits there.
  const std::string library(reinterpret_cast<const char*>(hooks_bytes), sizeof hooks_bytes);
  const std::string name = formatted("hooks-{:016x}", fnv1a(library + rules + links));
  return provide_files({{hooks_library_name, library}, {hooks_rules_name, rules}, {hooks_links_name, links}}, name,
                       roots)
      .map([](const std::string& directory) { return directory + "/" + hooks_library_name; });
}

std::string without_hooks(const Error& cause) {
  return "warning: no log is filtered, and a memory limit may move with what others take: " + cause.message;
}

bool takes_hooks(const std::string& program, const Environment& environment, const std::string& library) {
  return can_preload(program.c_str(), environment.get("PATH").value_or("/bin:/usr/bin").c_str(), library.c_str(),
                     own_loader());
}

Environment hook_variables(const std::string& library, const std::string& log_address, const Environment& environment) {
  const auto others = environment.get("LD_PRELOAD");
  Environment variables;
  variables.set("LD_PRELOAD", others ? *others + ":" + library : library);
  variables.set(hooks_variable, log_address);
  if (others) variables.set(hooks_padding_variable, "");
  return variables;
}

Result<SetRules> load_hooks(const Strings& roots) {
  if (void* const loaded = dlsym(RTLD_DEFAULT, set_rules_function)) return reinterpret_cast<SetRules>(loaded);
  const auto path = provide_hooks("", "", roots);
  if (!path) return failure_of(path);
  void* const library = dlopen(path->c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* const function = library != nullptr ? dlsym(library, set_rules_function) : nullptr;
  if (function == nullptr) return fail("cannot load {}: {}", *path, dlerror());
  return reinterpret_cast<SetRules>(function);
}

Result<JobLog> JobLog::make() {
  // The kernel answers a file that grows past this limit with SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(SharedLog))
    return fail("the limit on the size of files leaves no room for the job's log");
  constexpr unsigned close_on_exec = 1;  // glibc has `memfd_create` and MFD_CLOEXEC only from 2.27 on.
  JobLog log;
  log.file_ = above_standard_streams(static_cast<int>(syscall(SYS_memfd_create, "gpuprep-log", close_on_exec)));
  struct stat info {};
  if (!log.file_ || ftruncate(log.descriptor(), sizeof(SharedLog)) != 0 || fstat(log.descriptor(), &info) != 0)
    return fail_system("make", "shared memory");
  void* const start = mmap(nullptr, sizeof(SharedLog), PROT_READ | PROT_WRITE, MAP_SHARED, log.descriptor(), 0);
  if (start == MAP_FAILED) return fail_system("map", "shared memory");
  log.shared_ = {static_cast<SharedLog*>(start), [](SharedLog* shared) { munmap(shared, sizeof(SharedLog)); }};
  // /proc may belong to another PID namespace than `getpid` does.
  const auto pid = real_filesystem().link_target("/proc/self");
  if (!pid) return fail("/proc is not mounted");
  log.address_ = formatted("{},{},{},{}", *pid, log.descriptor(), info.st_dev, info.st_ino);
  return log;
}

std::string JobLog::text() const {
  const std::string_view all(shared_->text.data(), shared_->text.size());
  const uint64_t size = shared_->size;
  const uint64_t start = std::min<uint64_t>(size, SharedLog::part_bytes);
  const uint64_t flooded = shared_->flood_size;
  return formatted("{}{}{}{}{}", all.substr(0, start), size > all.size() ? "\n" : "",
                   ring_text(all.substr(SharedLog::part_bytes), size - start), flooded > 0 ? "\n" : "",
                   ring_text({shared_->flood.data(), shared_->flood.size()}, flooded));
}

Dropped JobLog::dropped() const {
  Dropped dropped;
  for (const FindingId id : all_finding_ids()) {
    if (const uint64_t count = shared_->dropped.at(static_cast<size_t>(id)); count > 0) dropped[id] = count;
  }
  return dropped;
}

}  // namespace gpuprep
