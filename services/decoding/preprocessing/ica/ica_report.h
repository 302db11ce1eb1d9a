#pragma once

#include <string>
#include <vector>

#include "services/decoding/preprocessing/ica/eyes.h"

namespace likeness::decoding::preprocessing {

// In the channel where it is largest, in that channel's unit.
struct MeanBlink {
  int count = 0;
  int channel;
  std::vector<double> before, after;  // With the peak in the middle.
};

struct IcaOutcome {
  Decomposition decomposition;
  EyeFindings eyes;
  std::vector<int> removed;
  std::vector<int> locked;       // Those of them that follow the events.
  std::vector<int> without_eog;  // And those that were unmixed from the brain channels alone.
  MeanBlink blink;
};

void ReportIca(const Plan& plan, const Subject& subject, const IcaOutcome& outcome,
               v1::Result& report);

}  // namespace likeness::decoding::preprocessing
