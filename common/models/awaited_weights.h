#pragma once

#include "common/jobs/rehearsal.h"
#include "common/models/aliases.h"

namespace likeness {

// True, in a rehearsal, of a model whose weights the real run would pull or train.
inline bool AwaitsWeights(const v1::Model& model) {
  if (model.revision() == kStandIn) return true;
  const Alias* alias = FindAlias(model.source());
  return !HasWeights(model) && (!model.revision().empty() || (alias != nullptr && alias->on_hub()));
}

}  // namespace likeness
