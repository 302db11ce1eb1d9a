#pragma once

#include "common/models/awaited_weights.h"

namespace likeness {

// RequireWeights, except that a rehearsal finds no mistake in weights that it has not fetched.
inline absl::Status RequireWeightsToRun(const v1::Model& model, const Context& context) {
  if (Rehearsal::Of(context) != nullptr && !HasWeights(model) && AwaitsWeights(model)) {
    return CannotTell("It needs weights, which a check does not fetch.");
  }
  return RequireWeights(model);
}

}  // namespace likeness
