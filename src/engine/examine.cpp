#include "engine/engine.h"
#include "engine/verify.h"

namespace gpuprep {

Result<Report> examine(const Question& question, const Context& context) {
  auto treatment = treat(question, context);
  if (!treatment) return failure_of(treatment);
  if (question.verify) {
    if (const auto verified = verify(*treatment, context); !verified) return failure_of(verified);
  }
  return std::move(treatment->before);
}

}  // namespace gpuprep
