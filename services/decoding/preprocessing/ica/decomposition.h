// Independent components of a participant's good brain channels and EOG.
#pragma once

#include <span>
#include <vector>

#include "common/numerics/matrix.h"
#include "services/decoding/preprocessing/ica/tiles.h"
#include "services/decoding/preprocessing/signals.h"

namespace likeness::decoding::preprocessing {

// Which samples of the signals go into a copy, and how they are filtered on the way.
struct Sampling {
  // Every `step`th sample of those that no mark covers.
  Sampling(const Plan& plan, const Subject& subject, int64_t step);

  Padding padding;
  std::vector<ItemRange> segments;  // Unbroken.
  std::vector<int64_t> samples;
};

// A row for each of `rows` (a channel, less any other), filtered if there is a design, and centred.
absl::StatusOr<Tiles> FilteredCopy(const Signals& signals, std::span<const EyeSignal> rows,
                                   const Sampling& sampling, const std::optional<FirDesign>& design,
                                   Context& context);

// Components have a variance of 1, come in order of the variance that they explain in the brain
// channels, and have their largest weight there positive.
//
// A frontal response looks much like a blink on the scalp, and quite unlike one in the EOG. So
// without the EOG among the channels, the blink's component would hold that response too.
struct Decomposition {
  int size() const { return unmixing.rows(); }
  std::span<const int> brain() const { return std::span(channels).first(brain_count); }

  std::vector<int> channels;  // The brain's, and then the EOG's.
  int brain_count = 0;
  std::vector<double> scales;    // For each of those, the standard deviation of its type.
  Matrix unmixing, patterns;     // Both [component, channel], in the channels' units.
  Matrix brain_unmixing;         // The best that passes each component whole without the EOG.
  std::vector<double> reach;     // The share of each component's variance that brain channels show.
  std::vector<double> shares;    // Of the brain channels' variance, with each type scaled.
  int rank = 0, iterations = 0;  // The rank is that of the brain channels.
  int64_t samples = 0;
  double gradient = 0;
};

inline constexpr double kIcaHighPass = 1;

// ICA is fitted on every so-manyth sample.
int64_t IcaStep(const Plan& plan);

absl::StatusOr<Decomposition> Decompose(const Plan& plan, const Subject& subject,
                                        const Signals& signals, Context& context);

}  // namespace likeness::decoding::preprocessing
