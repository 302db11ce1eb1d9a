// The jobs of StatisticsService, as plain functions. statistics.proto documents their requests,
// and docs/methods.md their results.
#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/result.pb.h"
#include "likeness/v1/statistics.pb.h"

namespace likeness::statistics {

absl::StatusOr<v1::Result> ComputeRdm(const v1::ComputeRdmRequest& request, Context& context);
absl::StatusOr<v1::Result> Compare(const v1::CompareRequest& request, Context& context);
absl::StatusOr<v1::Result> Evaluate(const v1::EvaluateRequest& request, Context& context);

}  // namespace likeness::statistics
