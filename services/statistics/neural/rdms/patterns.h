// All that distances need of a participant's trials, from one pass over them.
#pragma once

#include <vector>

#include "common/numerics/matrix.h"
#include "services/statistics/distances/noise.h"
#include "services/statistics/neural/rdms/trial_folds.h"

namespace likeness::statistics {

// Flat channels are left out. Where the others are of several types, each type is divided by its
// standard deviation, so that its unit does not matter.
struct Patterns {
  // An upper bound for Read.
  static double Bytes(const TrialFolds& plan, int64_t channels, int64_t times);
  // `noise` is null if the distance needs none.
  static absl::StatusOr<Patterns> Read(const eeg::Selection& selection,
                                       const eeg::Participant& participant, const TrialFolds& plan,
                                       const NoiseModel* noise, Context& context);

  // For all times.
  const NoisePrecision& precision(int fold) const {
    return precisions[precisions.size() > 1 ? fold : 0];
  }

  std::vector<Matrix> sums;  // For each fold, [time and condition, channel].
  std::vector<bool> flat;    // For each of the participant's channels.
  // One for all folds, or one for each.
  std::vector<NoisePrecision> precisions;
};

// Residuals about a cell's mean are independent of all the cells' means, so noise that is estimated
// from them leaves crossnobis unbiased. With too few, each fold's comes from the other folds.
bool HasResidualsInCells(const TrialFolds& plan);

bool HasSeveralTypes(const eeg::Participant& participant);

}  // namespace likeness::statistics
