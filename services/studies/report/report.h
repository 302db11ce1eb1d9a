#pragma once

#include <span>
#include <string_view>

#include "common/compute/context.h"
#include "likeness/v1/result.pb.h"
#include "services/studies/plan/plan.h"

namespace likeness::studies {

// A Result whose outputs are the report's Files, report.html first. `results` has one for each of
// the plan's steps. The same results give the same bytes, whether they were computed or reused.
absl::StatusOr<v1::Result> WriteReport(std::string_view study, const Plan& plan,
                                       std::span<const v1::Result> results, Context& context);

}  // namespace likeness::studies
