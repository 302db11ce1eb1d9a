#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/formats.pb.h"
#include "likeness/v1/result.pb.h"

namespace likeness::store {

// Reads uploaded files as the request's content. The result has one, main output.
absl::StatusOr<v1::Result> Import(const v1::ImportRequest& request, Context& context);

}  // namespace likeness::store
