// Finds a study's mistakes by rehearsing its steps (see common/jobs/rehearsal.h).
#pragma once

#include <set>
#include <string>

#include "common/jobs/analysis.h"
#include "likeness/v1/studies.pb.h"

namespace likeness::studies {

// The Table that RunStudyRequest's `check` describes.
absl::StatusOr<v1::Result> CheckSteps(const v1::RunStudyRequest& request, int at_once,
                                      Context& context);

// If the study has a costly step, fails with all the mistakes that show on real data. A stand-in
// could be misjudged, and would then keep a sound study from running. Gives the keys of the results
// that it computed on the way.
absl::StatusOr<std::set<std::string>> CheckBeforeRunning(const v1::RunStudyRequest& request,
                                                         int at_once, Context& context);

}  // namespace likeness::studies
