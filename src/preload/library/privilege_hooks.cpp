// Notices when a program drops privileges. The hooks turn themselves off in a seccomp sandbox, and warn if the new user
// cannot read the repair's links.
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>

#include "preload/library/state.h"

namespace gpuprep::hooks {
namespace {

constinit std::atomic<bool> warned_of_links{};

/// `access` goes by the real user, without the capabilities that `setpriv` keeps until its `exec`.
void warn_of_lost_links() {
  const int code = errno;
  const std::string_view links = state().links;
  std::array<char, PATH_MAX> path{};
  links.copy(path.data(), path.size() - 1);
  if (access(path.data(), X_OK) != 0 && errno == EACCES && has_standard_error() && !warned_of_links.exchange(true)) {
    dprintf(STDERR_FILENO,
            "gpuprep: warning: the repair is lost, since the job has changed to a user who cannot read %s; run gpuprep "
            "as that user, or use `gpuprep fix`\n",
            path.data());
  }
  errno = code;
}

int after_change_of_user(int result) {
  if (result == 0 && !state().links.empty()) warn_of_lost_links();
  return result;
}

}  // namespace

int hook_prctl(int option, ...) GPUPREP_HOOK(prctl);
int hook_prctl(int option, ...) {
  // glibc also takes four arguments, however many were given.
  std::array<unsigned long, 4> more{};
  va_list arguments;
  va_start(arguments, option);
  for (unsigned long& argument : more) argument = va_arg(arguments, unsigned long);
  va_end(arguments);
  // A filter may also be installed by seccomp(2), which glibc does not wrap. A process without privileges must give up
  // new ones first, and libseccomp does so for every process.
  if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS) state().sandboxed = true;
  // An allocator may name its memory while it starts, and `dlsym` may allocate.
  if (!process_state.ready) return static_cast<int>(syscall(SYS_prctl, option, more[0], more[1], more[2], more[3]));
  return next<int(int, ...)>(Function::prctl)(option, more[0], more[1], more[2], more[3]);
}

int hook_setuid(uid_t user) GPUPREP_HOOK(setuid);
int hook_setuid(uid_t user) { return after_change_of_user(next<int(uid_t)>(Function::setuid)(user)); }

int hook_setreuid(uid_t real, uid_t effective) GPUPREP_HOOK(setreuid);
int hook_setreuid(uid_t real, uid_t effective) {
  return after_change_of_user(next<int(uid_t, uid_t)>(Function::setreuid)(real, effective));
}

int hook_setresuid(uid_t real, uid_t effective, uid_t saved) GPUPREP_HOOK(setresuid);
int hook_setresuid(uid_t real, uid_t effective, uid_t saved) {
  return after_change_of_user(next<int(uid_t, uid_t, uid_t)>(Function::setresuid)(real, effective, saved));
}

}  // namespace gpuprep::hooks
