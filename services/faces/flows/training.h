// Trains flows by maximum likelihood. A flow's loss is the mean, over a batch, of
// |z|² / 2 - log det(dz/dx).
#pragma once

#include "common/compute/sharding.h"
#include "services/faces/flows/flow.h"
#include "services/faces/flows/recipe.h"

namespace likeness::faces {

// In each tensor, the last dimension is contiguous.
struct TrainingSet {
  // Some points, [flow, face, direction], with the run of jitter that starts at each face's place.
  at::Tensor WithJitter(const at::Tensor& some_points, at::IntArrayRef starts) const;

  at::Tensor points;        // [flow, face, direction]
  at::Tensor conditions;    // [face, condition]
  at::Tensor jitter_scale;  // [flow, direction]
  at::Tensor jitter_pool;
};

// On the CPU, and contiguous.
struct FlowState {
  FlowWeights weights;
  FlowWeights mean;  // Adam's two moments.
  FlowWeights square;
};

// Takes the steps after `steps.begin`, up to `steps.end`, on the process's device. It advances the
// progress by one for each. After a failure, the state is of no use.
absl::Status TrainFlows(const FlowShape& shape, const TrainingSet& set, const Recipe& recipe,
                        ItemRange steps, FlowState& state, Context& context);

// The memory that this takes, besides the set and the state.
double TrainingBytes(const FlowShape& shape, const Recipe& recipe, int threads);

}  // namespace likeness::faces
