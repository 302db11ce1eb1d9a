// The features and latents that a job is given.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <string>
#include <vector>

#include "common/compute/context.h"
#include "common/data/stimulus_join.h"

namespace likeness::faces {

// Refuses any shape but [stimulus, unit].
absl::Status CheckFeatureShape(const v1::Input& features);

// Of an input that was checked.
inline const v1::Dimension& StimuliIn(const v1::Input& input) {
  return input.value().array().dimensions(0);
}
inline int64_t UnitsOf(const v1::Input& input) {
  return input.value().array().dimensions().rbegin()->size();
}
// 0 for latents without rows.
inline int64_t RowsOf(const v1::Input& latents) {
  const v1::Array& array = latents.value().array();
  return array.dimensions_size() == 3 ? array.dimensions(1).size() : 0;
}

// Checks the shapes of both. The features are the join's first axis.
absl::StatusOr<StimulusJoin> JoinPairs(const v1::Input& features, const v1::Input& latents,
                                       bool common_only);

// The values at these distinct places, as [stimulus, value]. Refuses any that is not finite.
absl::StatusOr<at::Tensor> ReadStimuli(const v1::Input& input, std::span<const int> places,
                                       Context& context);

// An attribute's value at each of these places. Refuses one that is missing.
absl::StatusOr<std::vector<std::string>> AttributeAt(const v1::Input& input, std::string_view name,
                                                     std::span<const int> places,
                                                     std::string_view field);

}  // namespace likeness::faces
