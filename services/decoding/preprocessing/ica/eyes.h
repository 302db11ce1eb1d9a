// Which components come from the eyes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "services/decoding/preprocessing/ica/decomposition.h"

namespace likeness::decoding::preprocessing {

// A component of which the brain channels show a smaller share is the EOG's own noise.
inline constexpr double kLeastReach = 0.05;

// Components and EOG are compared in this band, in Hz.
inline constexpr double kEyeBandFrom = 1, kEyeBandTo = 10;

// Of a signal's distribution. Both are 0 for a Gaussian.
struct Shape {
  double skew, kurtosis;
};

struct EyeEvidence {
  std::string eog;  // That which makes it ocular or, if none does, which it is most like.
  double r = 0;
  Shape shape, eog_shape;
  double ratio;  // Its size in the EOG over its largest on the scalp. NaN if they are not alike.
  bool ocular = false;
};

struct EyeFindings {
  std::vector<EyeEvidence> components;
  std::vector<int64_t> blinks;  // The samples of their peaks, if any component is ocular.
};

// What makes a component ocular, as a clause for the methods.
std::string DescribeOcular(const Plan& plan);

absl::StatusOr<EyeFindings> FindEyes(const Plan& plan, const Subject& subject,
                                     const Signals& signals, const Decomposition& decomposition,
                                     Context& context);

}  // namespace likeness::decoding::preprocessing
