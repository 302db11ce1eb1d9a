#pragma once

#include <span>
#include <string>

namespace likeness::cli {

// Whether their paths say that each file is another participant's, as "sub-01/ratings.csv" or
// "subjects/alice.csv" does. "sub1_run2.csv" beside "sub1_run1.csv", or "layer1.npy", does not.
bool NameAParticipantEach(std::span<const std::string> files);

}  // namespace likeness::cli
