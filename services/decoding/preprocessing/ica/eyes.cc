#include "services/decoding/preprocessing/ica/eyes.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "common/errors/wording.h"
#include "common/numerics/vectors.h"

namespace likeness::decoding::preprocessing {
namespace {

// Enough samples in a second for the band.
constexpr double kComparedRate = 50;
constexpr double kSecondsBetweenBlinks = 0.5;
constexpr double kBlinkSkew = 0.5, kRareDeflectionKurtosis = 8, kSaccadeKurtosis = 1;
constexpr double kOcularRatio = 2;

Shape ShapeOf(std::span<const double> centred) {
  double second = 0, third = 0, fourth = 0;
  for (const double x : centred) second += x * x, third += x * x * x, fourth += x * x * x * x;
  const double count = centred.size(), variance = second / count;
  return {third / count / std::pow(variance, 1.5), fourth / count / (variance * variance) - 3};
}

// Brain activity reaches the EOG too, and may come in bursts. But bursts swing both ways, where
// blinks swing one way, and the brain is nearer to some electrode on the scalp than to the EOG's.
bool LooksOcular(const EyeEvidence& evidence) {
  const Shape &own = evidence.shape, &eog = evidence.eog_shape;
  // The less of the EOG a component explains, the more marked its own shape must be.
  const double share = evidence.r * evidence.r;
  return std::min(share * std::abs(own.skew), std::abs(eog.skew)) >= kBlinkSkew ||
         std::min(share * own.kurtosis, eog.kurtosis) >= kRareDeflectionKurtosis ||
         evidence.ratio >=
             (std::min(own.kurtosis, eog.kurtosis) >= kSaccadeKurtosis ? 1 : kOcularRatio);
}

double Quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + static_cast<int64_t>(share * (values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

// The peaks that stand out from the background, and are not small beside the largest.
std::vector<int64_t> Blinks(std::vector<double> eog, const Sampling& sampling, double rate) {
  ShiftAndScale(eog, 0, ShapeOf(eog).skew < 0 ? -1 : 1, eog);
  const double median = Quantile(eog, 0.5), spread = Quantile(eog, 0.75) - Quantile(eog, 0.25);
  const double height = median + std::max(2 * spread, 0.5 * (Quantile(eog, 0.999) - median));
  std::vector<int64_t> blinks;
  double peak = 0;
  for (size_t i = 0; i < eog.size(); ++i) {
    if (eog[i] <= height) continue;
    if (blinks.empty() || sampling.samples[i] - blinks.back() > kSecondsBetweenBlinks * rate) {
      blinks.emplace_back();
    } else if (eog[i] <= peak) {
      continue;
    }
    blinks.back() = sampling.samples[i];
    peak = eog[i];
  }
  return blinks;
}

// NaN for an EOG that is itself on the scalp, or whose unit no brain channel has.
double LargestOnScalp(const Cohort& cohort, const Decomposition& decomposition, int component,
                      const EyeSignal& eog) {
  const eeg::Channel& channel = cohort.channels[eog.plus];
  double largest = NAN;
  for (size_t i = 0; !channel.records_brain() && i < decomposition.brain().size(); ++i) {
    if (cohort.channels[decomposition.channels[i]].unit != channel.unit) continue;
    largest = std::fmax(largest, std::abs(decomposition.patterns(component, i)));
  }
  return largest;
}

absl::StatusOr<std::vector<EyeSignal>> GoodEyes(const Plan& plan, const Signals& signals) {
  std::vector<EyeSignal> good;
  std::vector<std::string> names;
  for (const EyeSignal& eog : plan.eyes) {
    names.push_back(eog.name);
    if (signals.bad[eog.plus] || (eog.minus >= 0 && signals.bad[eog.minus])) continue;
    good.push_back(eog);
  }
  if (!good.empty()) return good;
  return BadInput("ICA finds blinks by an EOG channel, and each (", QuotedList(names),
                  ") is bad or flat. Add frontal channels to stand in, as in --eog eog,Fp1,Fp2.");
}

}  // namespace

std::string DescribeOcular(const Plan& plan) {
  std::vector<std::string> names;
  for (const EyeSignal& eog : plan.eyes) names.push_back(eog.name);
  const std::string correlated = absl::StrFormat(
      "the brain channels explained at least %g%% of its variance and, from %g to %g Hz, it "
      "correlated at |r| >= %g with an EOG signal (%s)",
      100 * kLeastReach, kEyeBandFrom, kEyeBandTo, plan.request.eog_correlation(),
      QuotedList(names));
  if (plan.request.correlation_only()) return correlated;
  return absl::StrFormat(
      "%s, and either both had an absolute skewness of at least %g or an excess kurtosis of at "
      "least %g (the component's being multiplied by r squared), or it was at least %g times as "
      "large there as on the scalp (as large, if both had an excess kurtosis of at least %g)",
      correlated, kBlinkSkew, kRareDeflectionKurtosis, kOcularRatio, kSaccadeKurtosis);
}

absl::StatusOr<EyeFindings> FindEyes(const Plan& plan, const Subject& subject,
                                     const Signals& signals, const Decomposition& decomposition,
                                     Context& context) {
  ASSIGN_OR_RETURN(const std::vector<EyeSignal> eyes, GoodEyes(plan, signals));
  const double rate = plan.cohort.rate;
  const int size = decomposition.size(), channels = std::ssize(decomposition.channels);
  std::vector<EyeSignal> rows;
  for (const int channel : decomposition.channels) rows.push_back({.plus = channel});
  rows.insert(rows.end(), eyes.begin(), eyes.end());
  const Sampling sampling(plan, subject, std::max<int64_t>(rate / kComparedRate, 1));
  ASSIGN_OR_RETURN(const FirDesign band, FirDesign::Band(rate, kEyeBandFrom, kEyeBandTo));
  ASSIGN_OR_RETURN(Tiles tiles, FilteredCopy(signals, rows, sampling, band, context));

  Matrix weights(size + std::ssize(eyes), std::ssize(rows));
  for (int component = 0; component < size; ++component) {
    std::ranges::copy(decomposition.unmixing.row(component), weights.row(component).begin());
  }
  for (int eye = 0; eye < std::ssize(eyes); ++eye) weights(size + eye, channels + eye) = 1;
  RETURN_IF_ERROR(tiles.Transform(weights, context));
  ASSIGN_OR_RETURN(const Matrix covariance, tiles.Covariance(context));
  std::vector<Shape> shapes;
  for (int row = 0; row < tiles.rows(); ++row) shapes.push_back(ShapeOf(tiles.Row(row)));

  EyeFindings findings;
  int blinking = -1;  // The EOG with the most one-sided deflections, of those that found any.
  for (int component = 0; component < size; ++component) {
    EyeEvidence best = {};
    for (int row = size; row < tiles.rows(); ++row) {
      const EyeSignal& eog = eyes[row - size];
      const double slope = covariance(component, row) / covariance(component, component);
      EyeEvidence evidence = {
          eog.name, slope * std::sqrt(covariance(component, component) / covariance(row, row)),
          shapes[component], shapes[row],
          std::abs(slope) / LargestOnScalp(plan.cohort, decomposition, component, eog)};
      if (std::isnan(evidence.r)) continue;
      evidence.ocular = decomposition.reach[component] >= kLeastReach &&
                        std::abs(evidence.r) >= plan.request.eog_correlation() &&
                        (plan.request.correlation_only() || LooksOcular(evidence));
      if (evidence.ocular &&
          (blinking < 0 || std::abs(shapes[row].skew) > std::abs(shapes[blinking].skew))) {
        blinking = row;
      }
      if (std::pair(evidence.ocular, std::abs(evidence.r)) >
          std::pair(best.ocular, std::abs(best.r))) {
        best = std::move(evidence);
      }
    }
    if (best.eog.empty()) {
      return BadInput("The EOG channels, or the brain's, have no signal from ", kEyeBandFrom,
                      " to ", kEyeBandTo, " Hz. Choose others with --eog.");
    }
    findings.components.push_back(std::move(best));
  }
  if (blinking >= 0) findings.blinks = Blinks(tiles.Row(blinking), sampling, rate);
  return findings;
}

}  // namespace likeness::decoding::preprocessing
