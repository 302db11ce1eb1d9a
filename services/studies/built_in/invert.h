#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/photos.pb.h"
#include "likeness/v1/result.pb.h"

namespace likeness::studies {

// Runs `align`, `faces-project` and `faces-synthesise`, as jobs of their own.
absl::StatusOr<v1::Result> InvertFaces(const v1::InvertFacesRequest& request, Context& context);

}  // namespace likeness::studies
