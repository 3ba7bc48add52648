// The exported functions. No exception leaves them.
#include <gpuprep/c_api.h>

#include <memory>

#include "api/calls.h"
#include "fs/real.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

void connect_watcher(gpuprep_watcher& watcher, Context& context) {
  const auto given_up = std::make_shared<bool>(false);
  const auto notify = [&watcher, given_up](const char* message) {
    watcher.message = message;
    *given_up = *given_up || watcher.notify(&watcher) != 0;
    watcher.message = nullptr;
    return *given_up;
  };
  context.progress = [notify](const std::string& line) { notify(("gpuprep: " + printable(line)).c_str()); };
  context.interrupted = [notify] { return notify(nullptr); };
  context.interrupt_period = Milliseconds(200);
}

gpuprep_reply* serve(Result<void> (*answer)(const ApiRequest&, gpuprep_reply&), const gpuprep_field* request,
                     gpuprep_watcher* watcher = nullptr) noexcept {
  try {
    auto reply = std::make_unique<gpuprep_reply>();
    Result<void> done;
    try {
      auto call = read_request(request);
      if (call && watcher != nullptr && watcher->notify != nullptr) connect_watcher(*watcher, call->context);
      done = call ? answer(*call, *reply) : failure_of(call);
    } catch (const std::exception& error) {
      done = fail("internal error: {}", error.what());
    }
    if (!done) {
      reply->lease.release();
      reply = std::make_unique<gpuprep_reply>();
      reply->refuse(done.error());
    }
    return reply.release();
  } catch (const std::exception&) {
    return nullptr;
  }
}

/// Returns the result of `action`, or `failure` if it throws, which happens only when memory runs out.
template <typename Action>
int result_or(int failure, const Action& action) noexcept {
  try {
    return action();
  } catch (const std::exception&) {
    return failure;
  }
}

}  // namespace
}  // namespace gpuprep

void gpuprep_doctor(const gpuprep_field* request, gpuprep_reply** reply) {
  *reply = gpuprep::serve(gpuprep::answer_doctor, request);
}

void gpuprep_setup(const gpuprep_field* request, gpuprep_watcher* watcher, gpuprep_reply** reply) {
  *reply = gpuprep::serve(gpuprep::answer_setup, request, watcher);
}

void gpuprep_choose_devices(const gpuprep_field* request, gpuprep_reply** reply) {
  *reply = gpuprep::serve(gpuprep::answer_choose_devices, request);
}

void gpuprep_check_gpu_count(const gpuprep_field* request, gpuprep_reply** reply) {
  *reply = gpuprep::serve(gpuprep::answer_check_gpu_count, request);
}

void gpuprep_filter_logs(const gpuprep_field* request, gpuprep_reply** reply) {
  *reply = gpuprep::serve(gpuprep::answer_filter_logs, request);
}

void gpuprep_find_executable(const gpuprep_field* request, gpuprep_reply** reply) {
  *reply = gpuprep::serve(gpuprep::answer_find_executable, request);
}

const gpuprep_field* gpuprep_fields(const gpuprep_reply* reply) { return reply->fields(); }

int gpuprep_apply(gpuprep_reply* reply) {
  return gpuprep::result_or(ENOMEM, [reply] {
    const auto done = reply->apply();
    return done ? 0 : done.error().system_code;
  });
}

void gpuprep_release(gpuprep_reply* reply) {
  if (reply == nullptr) return;
  reply->lease.release();
  gpuprep::result_or(ENOMEM, [reply] {
    // Once CUDA has read the variables, they are the only record of which GPUs this process has.
    if (!gpuprep::runtime_started(gpuprep::real_filesystem())) reply->undo();
    return 0;
  });
}

void gpuprep_free(gpuprep_reply* reply) {
  if (reply != nullptr) reply->lease.keep_until_exit();
  delete reply;
}

int gpuprep_cuda_started(void) {
  return gpuprep::result_or(0, [] { return static_cast<int>(gpuprep::runtime_started(gpuprep::real_filesystem())); });
}

const char* gpuprep_version(void) { return GPUPREP_VERSION; }
