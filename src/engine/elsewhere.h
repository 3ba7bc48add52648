#pragma once

#include "engine/engine.h"
#include "model/subject.h"

// The doctor for what is not installed here, or is to run on another machine.
namespace gpuprep {

/// A machine with one card. What is not given is not judged.
Result<SavedReport> described_machine(const std::optional<std::string>& gpu, const std::optional<std::string>& driver);

/// As `examine`, which it is where the subject is empty. With no other machine in the request, a root, an image or a
/// lock file is judged for this one's driver and cards or, if it has none, as a build alone.
Result<Report> examine_subject(DoctorRequest request, const Subject& subject, const Context& context);

/// For a request that has its machine.
Result<Report> examine_lock(const DoctorRequest& request, const std::string& path, const Context& context);

}  // namespace gpuprep
