// A training between two epochs, as chunks from which another task goes on to the same bits.
#pragma once

#include <vector>

#include "common/data/chunks.h"
#include "services/embedding/training/report.h"

namespace likeness::embedding {

double SavedBytes(const Adam& adam);

// `result` has the models that have been kept so far. Epochs lose their predictions.
absl::StatusOr<Chunks> SaveTraining(const Adam& adam, const std::vector<Epoch>& epochs,
                                    const v1::Result& result, Context& context);
absl::Status RestoreTraining(const Chunks& saved, Adam& adam, std::vector<Epoch>& epochs,
                             v1::Result& result, Context& context);

}  // namespace likeness::embedding
