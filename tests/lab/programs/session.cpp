// Merges gpuprep's settings into a ConfigProto of its own, and checks a session of TensorFlow's C++ interface.
#include <google/protobuf/text_format.h>
#include <gpuprep/tensorflow.h>
#include <tensorflow/core/public/session.h>

#include <algorithm>
#include <iostream>

int main() {  // NOLINT(bugprone-exception-escape): a throw fails the test.
  gpuprep::setup();
  for (const auto backend : {gpuprep::Backend::cpu, gpuprep::Backend::gpu}) {
    tensorflow::SessionOptions options;
    tensorflow::ConfigProto& config = options.config;
    config.set_allow_soft_placement(true);
    config.mutable_gpu_options()->set_polling_active_delay_usecs(7);
    if (!config.MergeFromString(gpuprep::session_config(backend, 3, 2))) return 1;
    const std::unique_ptr<tensorflow::Session> session(tensorflow::NewSession(options));
    std::string text;
    if (!google::protobuf::TextFormat::PrintToString(config, &text)) return 1;
    std::replace(text.begin(), text.end(), '\n', ' ');
    std::cout << text << " -> " << gpuprep::check_session(*session, backend) << '\n';
  }
}
