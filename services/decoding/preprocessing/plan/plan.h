// A request, checked against its inputs before any sample is read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "services/decoding/preprocessing/plan/cohort.h"
#include "services/decoding/preprocessing/plan/conditions.h"
#include "services/decoding/preprocessing/plan/window.h"
#include "services/decoding/preprocessing/signal/fir.h"

namespace likeness::decoding::preprocessing {

// A channel that shows the eyes, less another if `minus` is one.
struct EyeSignal {
  std::string name;
  int plus, minus = -1;
};

// Channels are indices in the cohort's.
struct Plan {
  Padding padding() const { return cohort.epochs ? Padding::kEdge : Padding::kReflect; }

  const v1::PreprocessRequest& request;
  Cohort cohort;
  Conditions conditions;
  std::vector<std::vector<FirDesign>> filters;  // For each source, in their order.
  std::vector<bool> filtered;                   // For each channel.
  // The good ones of the first lose the mean of the good ones of the second.
  std::vector<int> referenced, reference;
  std::vector<EyeSignal> eyes;
  std::vector<int> eog;  // The channels of those that are not the brain's. ICA unmixes them too.
  std::vector<std::vector<int>> removed_components, kept_components;  // By participant, from 1.
  std::optional<Window> window;
  std::vector<double> most, least;  // Each channel's peak-to-peak amplitude, or NaN.
  std::vector<std::string> notes;
};

absl::StatusOr<Plan> MakePlan(const v1::PreprocessRequest& request);

}  // namespace likeness::decoding::preprocessing
