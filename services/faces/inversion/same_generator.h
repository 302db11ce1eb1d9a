#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness::faces {

// Whether two checkpoints hold the same generator's weights, whatever else they hold, and in
// whichever precision. Their noise and their mean may differ.
absl::StatusOr<bool> HoldSameGenerator(const v1::Model& one, const v1::Model& other,
                                       Context& context);

}  // namespace likeness::faces
