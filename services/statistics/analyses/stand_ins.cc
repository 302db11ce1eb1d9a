#include "services/statistics/analyses/stand_ins.h"

#include <algorithm>
#include <utility>

#include "common/data/array.h"
#include "common/jobs/rehearsal.h"

namespace likeness::statistics {
namespace {

constexpr int64_t kFewestUnits = 512;

absl::Status NarrowFeatures(Message& request, Context& context) {
  std::vector<v1::Array*> features;
  // With more units than rows, any number of components or of dimensions is still there to ask for.
  int64_t units = kFewestUnits;
  RETURN_IF_ERROR(ForEachInput(request, [&](v1::Input& input, const FieldDescriptor& field) {
    const auto& dimensions = input.value().array().dimensions();
    if (RuleOf(field).content() == v1::CONTENT_FEATURES && dimensions.size() >= 2 &&
        dimensions.rbegin()->name() == kUnitDimension) {
      features.push_back(input.mutable_value()->mutable_array());
      units += dimensions[dimensions.size() - 2].size();
    }
    return absl::OkStatus();
  }));
  for (v1::Array* array : features) {
    std::vector dimensions(array->dimensions().begin(), array->dimensions().end());
    if (dimensions.back().size() <= units) continue;
    dimensions.back() = MakeDimension(kUnitDimension, units);
    ASSIGN_OR_RETURN(*array,
                     StandInArray(std::move(dimensions), array->SerializeAsString(), context));
  }
  return absl::OkStatus();
}

}  // namespace

Analysis ReadyForStandIns(Analysis analysis) {
  const bool chooses_stimuli = RuleOf(*analysis.method).command() == "select";
  analysis.run = [chooses_stimuli, run = std::move(analysis.run)](
                     const Message& request, Context& context, v1::Outcome& outcome) {
    const Rehearsal* rehearsal = Rehearsal::Of(context);
    if (rehearsal == nullptr || !rehearsal->stands_in()) return run(request, context, outcome);
    const std::unique_ptr<Message> narrow(request.New());
    narrow->CopyFrom(request);
    RETURN_IF_ERROR(NarrowFeatures(*narrow, context));
    RETURN_IF_ERROR(run(*narrow, context, outcome));
    return chooses_stimuli ? CannotTell("Only the run shows which stimuli it chooses.")
                           : absl::OkStatus();
  };
  return analysis;
}

}  // namespace likeness::statistics
