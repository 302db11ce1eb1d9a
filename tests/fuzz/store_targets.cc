#include "common/api/commands.h"
#include "common/data/kinds.h"
#include "services/store/formats/import.h"
#include "tests/fuzz/case.h"

namespace likeness::fuzz {
namespace {

// As the store checks an input before a job sees it.
absl::Status CheckInput(v1::Input& input, const FieldDescriptor& field) {
  const bool stimuli = RuleOf(field).content() == v1::CONTENT_STIMULI;
  if (CollectionOf(input.value()) != (stimuli ? "stimulusSets" : "tables") ||
      !ChunksIn(input).empty()) {
    return BadInput("The store would refuse it.");
  }
  return Validate(input.value());
}

}  // namespace

// The head is an ImportRequest without its files.
bool FuzzImport(std::string_view input) {
  Case upload(input);
  v1::ImportRequest request;
  if (!request.ParseFromString(upload.head) || !upload.Upload(*request.mutable_files()) ||
      !ApplyFieldRules(request).ok() || !ForEachInput(request, CheckInput).ok()) {
    return false;
  }
  const absl::StatusOr<v1::Result> result = store::Import(request, upload.job.context);
  if (!Accepts(result.status())) return false;
  Expect(v1::Result().ParseFromString(result->SerializeAsString()),
         "The result has a text that is not UTF-8, so no client could read it.");
  return true;
}

}  // namespace likeness::fuzz
