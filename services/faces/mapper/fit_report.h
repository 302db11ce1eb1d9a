#pragma once

#include <optional>

#include "likeness/v1/result.pb.h"
#include "services/faces/mapper/assessment.h"

namespace likeness::faces {

struct FinishedFit {
  const Pairs& pairs;
  const WhitenedPairs& whitened;
  const Checkpoint& checkpoint;
  const std::optional<Assessment>& assessment;  // If any face is held out.
};

// Adds the tables, the finding, the methods and the notes.
void ReportFit(const FinishedFit& fit, v1::Result& result);

}  // namespace likeness::faces
