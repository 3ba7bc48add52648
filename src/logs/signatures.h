#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "model/finding.h"

namespace gpuprep {

/// How much a message says about its causes.
enum class Weight {
  clue,      ///< No fault in itself. It favours causes that other messages suggest.
  symptom,   ///< A consequence that many faults have.
  evidence,  ///< It points to a few causes.
  proof,     ///< It names the cause, or all but.
};

/// What is read beside a signature's wording, and may change its causes.
enum class Detail {
  none,
  whole_name,  ///< The wording must not run on into a longer name.
  empty_list,  ///< `[]` must follow.
  library_before,
  library_after,
  cuda_number,  ///< The code that follows gives the causes.
  nvml_number,
};

using Causes = std::vector<FindingId>;  ///< The likeliest first.

/// A message that tells of a fault.
///
/// Only the letters and digits of its wording count, in any case, so that no damage from pasting matters. In the
/// wording `#` stands for a number or a short word, `?` for a longer word or a path, and `*` for some text within the
/// same message. At least five letters or digits come before the first of those. Where several signatures start at one
/// place, the one that matches furthest before such a mark wins.
struct Signature {
  std::string_view source;  ///< The program that writes it.
  Weight weight;
  std::string_view pattern;
  Causes causes;
  Detail detail = Detail::none;
};

/// For a program that says only that it has no GPU.
Causes sees_no_gpu();
/// For one that has reached CUDA, and was shown none.
Causes cuda_has_no_device();

/// Those of the frameworks, and of the libraries and programs that are built on them or on CUDA, their clients.
std::vector<Signature> framework_signatures();
std::vector<Signature> client_signatures();
std::vector<Signature> system_signatures();

/// An error code, which programs print by number, by name or as its text.
struct Code {
  int number;
  std::string_view name;          ///< After `CUDA_ERROR_` or `NVML_ERROR_`.
  std::string_view runtime_name;  ///< After `cudaError`, where it is not the same words.
  std::string_view text;
  Weight weight;
  Causes causes;
  bool ambiguous = false;  ///< Other programs use the same text, so it counts only beside CUDA's or NVML's name.
};

std::vector<Code> cuda_codes();
std::vector<Code> nvml_codes();
/// What stands before a vague text.
std::span<const std::string_view> cuda_contexts();
std::span<const std::string_view> nvml_contexts();

/// What it means that a library will not load, by the start of its name in lower case. The first row that fits counts.
/// A library that fits none has nothing to do with the GPU.
struct LibraryKind {
  enum class Loss { as_signature, special, harmless };
  std::string_view start;
  Loss loss = Loss::as_signature;
  Causes causes{};  ///< Of a special one.
};

std::vector<LibraryKind> library_kinds();

/// Words that tell of an error of any kind.
struct Alarm {
  std::string_view pattern;
  bool severe = false;  ///< Seldom a mere consequence of another message.
};

std::span<const Alarm> alarms();

}  // namespace gpuprep
