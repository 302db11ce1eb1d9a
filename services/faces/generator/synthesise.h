#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/result.pb.h"
#include "likeness/v1/synthesis.pb.h"

namespace likeness::faces {

absl::StatusOr<v1::Result> SynthesiseFaces(const v1::SynthesiseFacesRequest& request,
                                           Context& context);

}  // namespace likeness::faces
