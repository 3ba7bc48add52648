#pragma once

#include "api/reply.h"
#include "api/request.h"

// The bodies of the C interface's calls. A refusal with findings goes into the reply; any other failure is returned.
namespace gpuprep {

Result<void> answer_doctor(const ApiRequest& call, gpuprep_reply& reply);
Result<void> answer_setup(const ApiRequest& call, gpuprep_reply& reply);
Result<void> answer_choose_devices(const ApiRequest& call, gpuprep_reply& reply);
Result<void> answer_check_gpu_count(const ApiRequest& call, gpuprep_reply& reply);
Result<void> answer_filter_logs(const ApiRequest& call, gpuprep_reply& reply);
Result<void> answer_find_executable(const ApiRequest& call, gpuprep_reply& reply);

}  // namespace gpuprep
