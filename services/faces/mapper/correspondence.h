// A permutation test of whether predicted latents go with the true ones.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "common/compute/context.h"
#include "common/errors/status.h"

namespace likeness::faces {

// With fewer groups, there are too few ways to pair them for any p to reach the level.
inline constexpr double kCorrespondenceLevel = 0.001;
inline constexpr int64_t kLeastTestedGroups = 7;

// Each tensor is [face, value], and `groups` counts up the faces' identities. Equally many faces
// of each identity are averaged, and the averages centred. The statistic is the sum, over the
// predictors and the identities, of the cosine of the predicted with the true average. The p-value
// is one-sided, over the ways to pair them, so it holds only if no predictor has seen these
// latents.
absl::StatusOr<double> CorrespondenceP(std::span<const at::Tensor> predictions,
                                       const at::Tensor& latents, std::span<const int> groups,
                                       int64_t seed, Context& context);

}  // namespace likeness::faces
