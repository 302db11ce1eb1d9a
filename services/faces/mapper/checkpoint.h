// A mapper in training: all that a job needs in order to go on to the same bits.
#pragma once

#include "services/faces/flows/training.h"
#include "services/faces/mapper/mapper.h"
#include "services/faces/mapper/pairs.h"

namespace likeness::faces {

enum CheckedFaces { kTrainingFaces, kHeldOutFaces };

// Whether the mapper's weights are the last ones, and not the best.
inline bool KeepsLast(const v1::FitMapperRequest& options) {
  return options.keep_last() || options.held_out_share() == 0;
}
Recipe RecipeOf(const v1::FitMapperRequest& options);

struct Checkpoint {
  Mapper mapper;  // If it keeps the last weights, it shares the state's.
  FlowState state;
  // Unless it keeps the last weights: those of the latest check that training reaches whatever the
  // held-out faces are.
  FlowWeights unchosen;
  at::Tensor penalties;  // These two are as in GaussianFit.
  at::Tensor jitter;
  at::Tensor gains;  // [checked step, CheckedFaces, flow]: the means of Flowed::gain.
};

// For each flow, the first check with its greatest held-out likelihood.
inline at::Tensor BestChecks(const Checkpoint& checkpoint) {
  return checkpoint.gains.select(1, kHeldOutFaces).argmax(0);
}

// At step 0, before any check, or else the request's `resume`. It checks the whole job's memory.
absl::StatusOr<Checkpoint> OpenCheckpoint(const v1::FitMapperRequest& request, const Pairs& pairs,
                                          Context& context);

// For a rehearsal: a mapper with a record and no weights. It checks the memory as far as that does
// not depend on the numbers.
absl::StatusOr<v1::Model> OutlineMapper(const v1::FitMapperRequest& request, const Pairs& pairs,
                                        Context& context);

// The stored mapper, with one more file.
absl::StatusOr<v1::Model> StoreCheckpoint(Checkpoint checkpoint, v1::Model mapper,
                                          Context& context);

}  // namespace likeness::faces
