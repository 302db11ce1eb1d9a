// Whether conditions were recorded in blocks. Slow drift then tells them apart, and a random split
// of the trials finds an effect where there is none.
#pragma once

#include <span>
#include <string>

#include "common/eeg/trials.h"

namespace likeness::eeg {

// Takes some of the participant's trials. Gives the evidence as a clause, or nothing. An array's
// order is none, since it may have been sorted: only runs and the attribute `sample` tell the time.
std::string WhyBlocked(const Participant& participant, std::span<const Trial> trials);

}  // namespace likeness::eeg
