// Runs a study's steps as jobs.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/jobs/analysis.h"
#include "services/studies/plan/plan.h"

namespace likeness::studies {

struct FinishedStudy {
  Plan plan;
  std::vector<v1::Result> results;  // One for each step; `cached` if from before this run.
};

// Starts each step as soon as those that it reads are done, and fewer than `at_once` run.
// A failure names its line and step. `computed` has the keys of what this run has computed so far.
absl::StatusOr<FinishedStudy> RunSteps(const v1::RunStudyRequest& request, int at_once,
                                       Subjobs& jobs, const std::set<std::string>& computed);

// The same, but each fault is given to `on_fault`. If that returns OK, the steps that do not depend
// on the fault go on, and the others' results stay empty.
using OnFault = absl::FunctionRef<absl::Status(const Fault&)>;
absl::StatusOr<FinishedStudy> TrySteps(const v1::RunStudyRequest& request, int at_once,
                                       Subjobs& jobs, OnFault on_fault);

}  // namespace likeness::studies
