// From features, in any unit of measure, to what a mapper is conditioned on.
#pragma once

#include <ATen/core/Tensor.h>

#include "common/compute/context.h"
#include "common/errors/status.h"

namespace likeness::faces {

inline constexpr int64_t kMostComponents = 1024;
// A standardised feature is clipped to this. No training face's is more than half of it.
inline constexpr double kMostDeviations = 12;

struct FeatureSpace {
  at::Tensor mean;  // [unit]
  // [unit]: 1 over the standard deviation, or less for a unit that is seldom active. 0 for one that
  // never varied.
  at::Tensor gain;
  at::Tensor axes;  // [unit, component]: the principal ones, of equal length.
};

// Of the training faces. The first `components` scores, or with 0 all, have a mean variance of 1.
// With more than kMostComponents faces and units, the lesser axes are approximate.
absl::StatusOr<FeatureSpace> FitFeatureSpace(const at::Tensor& features, int64_t components,
                                             Context& context);

struct Conditions {
  Conditions Faces(int64_t first, int64_t count) const {
    return {scores.narrow(0, first, count), seen.narrow(0, first, count)};
  }

  at::Tensor scores;  // [face, component], for the ridge regression.
  at::Tensor seen;    // For the couplings: the first scores or, with 0, the standardised features.
};

absl::StatusOr<Conditions> ConditionsOf(const FeatureSpace& space, const at::Tensor& features,
                                        int64_t components, Context& context);

// How many of the faces lie several times as far from the mean as training faces do.
absl::StatusOr<int64_t> CountStrangers(const FeatureSpace& space, const at::Tensor& features,
                                       Context& context);

}  // namespace likeness::faces
