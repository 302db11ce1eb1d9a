#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/models.pb.h"

namespace likeness::embedding {

// Writes the size, mean and so on that the request states into the model's files, in place of any
// image processor that it had. False if the request states none.
absl::StatusOr<bool> SetOwnPreprocessing(const v1::AddModelRequest& request, v1::Model& model,
                                         Context& context);

}  // namespace likeness::embedding
