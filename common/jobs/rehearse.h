#pragma once

#include "common/jobs/analysis.h"
#include "common/jobs/rehearsal.h"

namespace likeness {

// Takes the place of analysis.run for a request that is marked as a rehearsal. It fails as the
// analysis did only if the real run would too, and otherwise with CannotTell.
absl::Status Rehearse(const Analysis& analysis, Message& request, Context& context,
                      v1::Outcome& outcome);

}  // namespace likeness
