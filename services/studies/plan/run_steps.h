// Runs a plan's steps as jobs.
#pragma once

#include <vector>

#include "common/jobs/analysis.h"
#include "services/studies/plan/plan.h"

namespace likeness::studies {

// Starts each step as soon as those that it reads are done, having filled in its links. Returns a
// Result for each step, or the first failure with its line and step.
absl::StatusOr<std::vector<v1::Result>> RunSteps(Plan& plan, Subjobs& jobs);

}  // namespace likeness::studies
