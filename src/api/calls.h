#pragma once

#include "api/reply.h"
#include "api/request.h"

// These implement the functions of the C interface. A refusal that has findings is written to the reply, and any other
// failure is returned.
namespace gpuprep {

Result<void> answer_doctor(const ApiRequest& call, gpuprep_reply& reply);
Result<void> answer_setup(const ApiRequest& call, gpuprep_reply& reply);
Result<void> answer_choose_devices(const ApiRequest& call, gpuprep_reply& reply);
Result<void> answer_check_gpu_count(const ApiRequest& call, gpuprep_reply& reply);
Result<void> answer_filter_logs(const ApiRequest& call, gpuprep_reply& reply);
Result<void> answer_find_executable(const ApiRequest& call, gpuprep_reply& reply);

}  // namespace gpuprep
