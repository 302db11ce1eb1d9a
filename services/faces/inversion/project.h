#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/inversion.pb.h"
#include "likeness/v1/result.pb.h"

namespace likeness::faces {

absl::StatusOr<v1::Result> ProjectFaces(const v1::ProjectFacesRequest& request, Context& context);

}  // namespace likeness::faces
