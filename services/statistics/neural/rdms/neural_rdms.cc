#include "common/eeg/layout.h"
#include "common/errors/wording.h"
#include "services/statistics/neural/rdms/sources.h"

namespace likeness::statistics {
namespace {

bool HasOptionsForEpochs(const v1::ComputeNeuralRdmsRequest& request) {
  return request.distance() || request.has_labels() || !request.condition_columns().empty() ||
         !request.conditions().empty() || !request.channels().empty() ||
         !request.run_column().empty() || request.has_tmin() || request.has_tmax() ||
         request.downsample() != 1 || request.cross_temporal() || request.has_folds() ||
         request.noise() || request.balance() || request.keep_unbalanced();
}

}  // namespace

absl::StatusOr<v1::Result> ComputeNeuralRdms(const v1::ComputeNeuralRdmsRequest& request,
                                             Context& context) {
  if (request.has_accuracies() == !request.epochs().empty()) {
    return BadInput(
        "Give either accuracies, as `likeness decode` makes them, or epochs (--epochs).");
  }
  if (!request.has_accuracies()) return RdmsFromEpochs(request, context);
  if (eeg::CheckEpochs(request.accuracies().value().array()).ok()) {
    return AtField("accuracies", BadInput(Quoted(request.accuracies().label()),
                                          " holds epochs. Choose a distance, such as --distance "
                                          "crossnobis, or decode them first."));
  }
  if (HasOptionsForEpochs(request)) {
    return AtField("accuracies",
                   BadInput("Accuracies take no options: those of neural-rdms are for epochs. "
                            "Choose conditions, channels and times in `likeness decode`."));
  }
  return RdmsFromAccuracies(request.accuracies(), context);
}

}  // namespace likeness::statistics
