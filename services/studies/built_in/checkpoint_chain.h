#pragma once

#include <optional>
#include <string_view>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/mapper.pb.h"
#include "likeness/v1/result.pb.h"

namespace likeness::studies {

// Runs `fit` as a chain of jobs of `every` steps, each from the checkpoint of the one before, and
// gives the result of the last. The latest checkpoint is stored as NAME.checkpoint, and the chain
// starts there if that is a checkpoint of this very training.
absl::StatusOr<v1::Result> FitInStages(v1::FitMapperRequest fit, std::string_view name,
                                       std::optional<int> every, Context& context);

// Refuses a chain with too many links. `fit` needs no inputs yet.
absl::Status CheckStages(v1::FitMapperRequest fit, std::optional<int> every);

}  // namespace likeness::studies
