#include "engine/engine.h"
#include "engine/verify.h"

namespace gpuprep {

Result<Report> examine(const DoctorRequest& question, const Context& context) {
  auto repaired_program = prove_repairs(question, context);
  if (!repaired_program) return failure_of(repaired_program);
  if (question.verify) {
    if (const auto verified = verify(*repaired_program, context); !verified) return failure_of(verified);
  }
  return std::move(repaired_program->before);
}

}  // namespace gpuprep
