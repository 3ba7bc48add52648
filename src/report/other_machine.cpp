#include "report/other_machine.h"

#include "engine/engine.h"
#include "report/saved_report.h"

namespace gpuprep {
namespace {

Result<Node> read_node(const std::string& source) {
  std::vector<FoundDocument> documents;
  const auto read =
      split_input(source, document_limit_bytes, [&](FoundDocument found) { documents.push_back(std::move(found)); });
  if (!read) return failure_of(read);
  return read_node_report(documents).map_error([&](const Error& error) { return Error{source + " " + error.message}; });
}

}  // namespace

Result<DoctorRequest> judged_against(DoctorRequest request, const OtherMachine& machine) {
  if (!machine.is_named()) return request;
  auto node = machine.report ? read_node(*machine.report) : described_machine(machine.gpu, machine.driver);
  if (!node) return failure_of(node);
  request.scope = Scope::against;
  request.node = std::move(*node);
  return request;
}

}  // namespace gpuprep
