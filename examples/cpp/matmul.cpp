// Squares a matrix with libtensorflow on the chosen backend, and never falls back to the CPU in silence.
//
//   matmul auto|gpu|cpu [--no-setup] [--no-compute]
#include <gpuprep/tensorflow.h>
#include <tensorflow/c/c_api.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <map>
#include <set>

namespace {

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;
using Matrix = std::array<float, 4>;

/// One module of a larger program, with a session and a backend of its own.
class Squarer {
 public:
  explicit Squarer(gpuprep::Backend backend) {
    TF_OperationDescription* input = TF_NewOperation(graph_.get(), "Placeholder", "input");
    TF_SetAttrType(input, "dtype", TF_FLOAT);
    input_ = finish(input);
    TF_OperationDescription* product = TF_NewOperation(graph_.get(), "MatMul", "product");
    TF_AddInput(product, input_);
    TF_AddInput(product, input_);
    product_ = finish(product);

    const Owned<TF_SessionOptions> options(TF_NewSessionOptions(), TF_DeleteSessionOptions);
    const std::string config = gpuprep::session_config(backend, /*threads=*/1);
    TF_SetConfig(options.get(), config.data(), config.size(), status_.get());
    require_ok();
    session_.reset(TF_NewSession(graph_.get(), options.get(), status_.get()));
    require_ok();
    gpu_count_ = gpuprep::check_session(session_.get(), backend);
  }

  int gpu_count() const { return gpu_count_; }

  Matrix square(Matrix matrix) {
    const std::array<int64_t, 2> shape{2, 2};
    const Owned<TF_Tensor> input(TF_AllocateTensor(TF_FLOAT, shape.data(), 2, sizeof matrix), TF_DeleteTensor);
    std::copy(matrix.begin(), matrix.end(), static_cast<float*>(TF_TensorData(input.get())));
    TF_Tensor* fed = input.get();
    TF_Tensor* fetched = nullptr;
    TF_SessionRun(session_.get(), nullptr, &input_, &fed, 1, &product_, &fetched, 1, nullptr, 0, nullptr,
                  status_.get());
    require_ok();
    const Owned<TF_Tensor> output(fetched, TF_DeleteTensor);
    std::copy_n(static_cast<float*>(TF_TensorData(output.get())), matrix.size(), matrix.begin());
    return matrix;
  }

 private:
  static void delete_session(TF_Session* session) {
    const Owned<TF_Status> ignored(TF_NewStatus(), TF_DeleteStatus);
    TF_DeleteSession(session, ignored.get());
  }

  void require_ok() const {
    if (TF_GetCode(status_.get()) != TF_OK) throw std::runtime_error(TF_Message(status_.get()));
  }

  TF_Output finish(TF_OperationDescription* description) {
    const TF_Output output{TF_FinishOperation(description, status_.get()), 0};
    require_ok();
    return output;
  }

  Owned<TF_Status> status_{TF_NewStatus(), TF_DeleteStatus};
  Owned<TF_Graph> graph_{TF_NewGraph(), TF_DeleteGraph};
  Owned<TF_Session> session_{nullptr, delete_session};
  TF_Output input_{};
  TF_Output product_{};
  int gpu_count_ = 0;
};

int failed(const std::exception& error, const char* label, int status) {
  std::cerr << label << ": " << error.what() << '\n';
  return status;
}

}  // namespace

int main(int count, char** arguments) {
  using gpuprep::Backend;
  const std::map<std::string, Backend> backends{
      {"auto", Backend::automatic}, {"gpu", Backend::gpu}, {"cpu", Backend::cpu}};
  std::set<std::string> flags(arguments + std::min(count, 2), arguments + count);
  const bool sets_up = flags.erase("--no-setup") == 0;
  const bool computes = flags.erase("--no-compute") == 0;
  if (count < 2 || backends.count(arguments[1]) == 0 || !flags.empty()) {
    std::cerr << "usage: matmul auto|gpu|cpu [--no-setup] [--no-compute]\n";
    return 2;
  }
  try {
    if (sets_up) gpuprep::setup();  // Once, before TensorFlow starts its threads.
    Squarer squarer(backends.at(arguments[1]));
    std::cout << "GPUs in the session: " << squarer.gpu_count() << '\n';
    if (computes) {
      const Matrix result = squarer.square({1, 2, 3, 4});
      std::cout << "result: " << result[0] << ' ' << result[1] << ' ' << result[2] << ' ' << result[3] << '\n';
    }
    return 0;
  } catch (const gpuprep::NoGpuError& error) {
    return failed(error, "NoGpuError", 3);
  } catch (const gpuprep::GpuUnusableError& error) {
    return failed(error, "GpuUnusableError", 4);
  } catch (const std::exception& error) {
    return failed(error, "error", 1);
  }
}
