#pragma once

#include "common/jobs/analysis.h"

namespace likeness::statistics {

// The same analysis, but in a rehearsal on stand-ins it gets narrower features: a network's early
// layers have millions of units, whose number changes nothing in the shape of a result.
Analysis ReadyForStandIns(Analysis analysis);

}  // namespace likeness::statistics
