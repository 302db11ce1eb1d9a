#include "services/decoding/preprocessing/ica/ica.h"

#include <algorithm>
#include <cmath>

#include "common/numerics/vectors.h"
#include "services/decoding/preprocessing/epoching.h"
#include "services/decoding/preprocessing/ica/ica_report.h"

namespace likeness::decoding::preprocessing {
namespace {

constexpr double kBlinkHalfSeconds = 0.5;
// A mean over trials with this many times the variance that chance would give follows the events.
constexpr double kLockedVariance = 5;
// How much more a component may subtract with the EOG's help than without, and the samples in a
// second that tell.
constexpr double kMostAddedPower = 1.05, kJudgedRate = 25;

absl::StatusOr<std::vector<int>> ChooseRemoved(const Plan& plan, int participant,
                                               const EyeFindings& eyes) {
  const std::vector<int>& to_remove = plan.removed_components[participant];
  const std::vector<int>& to_keep = plan.kept_components[participant];
  const int size = std::ssize(eyes.components);
  for (const std::vector<int>* numbers : {&to_remove, &to_keep}) {
    if (numbers->empty() || std::ranges::max(*numbers) <= size) continue;
    return BadInput("There is no component ", std::ranges::max(*numbers), ". There are ", size,
                    ".");
  }
  std::vector<int> removed;
  for (int component = 0; component < size; ++component) {
    const bool remove = std::ranges::count(to_remove, component + 1) > 0;
    const bool keep = std::ranges::count(to_keep, component + 1) > 0;
    if (remove && keep) {
      return BadInput("Component ", component + 1, " cannot be both removed and kept.");
    }
    if (remove || (eyes.components[component].ocular && !keep)) removed.push_back(component);
  }
  return removed;
}

// Of those whose whole window lies in one stretch.
std::vector<int64_t> WholeBlinks(const Subject& subject, std::vector<int64_t> blinks,
                                 int64_t half) {
  std::erase_if(blinks, [&](int64_t peak) {
    const Stretch& stretch =
        *std::prev(std::ranges::upper_bound(subject.stretches, peak, {}, &Stretch::start));
    return peak - half < stretch.start || peak + half >= stretch.start + stretch.length;
  });
  return blinks;
}

// Less the mean of its first tenth.
std::vector<double> MeanAround(std::span<const float> signal, std::span<const int64_t> peaks,
                               int64_t half) {
  std::vector<double> mean(2 * half + 1);
  for (const int64_t peak : peaks) {
    for (size_t i = 0; i < mean.size(); ++i) mean[i] += signal[peak - half + i];
  }
  const auto lead = std::span(mean).first(std::max<size_t>(mean.size() / 10, 1));
  ShiftAndScale(mean, Sum(lead) / lead.size(), 1.0 / peaks.size(), mean);
  return mean;
}

MeanBlink LargestBlink(const Decomposition& decomposition, const Signals& signals,
                       std::span<const int64_t> peaks, int64_t half) {
  MeanBlink blink = {static_cast<int>(peaks.size())};
  double largest = -1;
  for (size_t i = 0; !peaks.empty() && i < decomposition.brain().size(); ++i) {
    std::vector<double> mean = MeanAround(signals.row(decomposition.channels[i]), peaks, half);
    const double size = LargestMagnitude(mean) / decomposition.scales[i];
    if (size <= largest) continue;
    largest = size;
    blink.channel = decomposition.channels[i];
    blink.before = std::move(mean);
  }
  return blink;
}

// Both ways of unmixing a component pass the eyes whole, so the one that gives more power adds
// something else. The fit has not seen an EOG's drift, as where only the EEG was filtered before.
bool EogAddsNoise(const Sampling& sampling, const Signals& signals,
                  const Decomposition& decomposition, int component) {
  const auto power = [&](std::span<const double> weights) {
    std::vector<double> source(sampling.samples.size());
    for (size_t i = 0; i < weights.size(); ++i) {
      const std::span<const float> row = signals.row(decomposition.channels[i]);
      for (size_t at = 0; at < source.size(); ++at) {
        source[at] += weights[i] * row[sampling.samples[at]];
      }
    }
    return Dot(source, source);
  };
  return std::ssize(decomposition.channels) > decomposition.brain_count &&
         power(decomposition.unmixing.row(component)) >
             kMostAddedPower * power(decomposition.brain_unmixing.row(component));
}

bool FollowsEvents(const Plan& plan, const Subject& subject, const Signals& signals,
                   const Decomposition& decomposition, int component) {
  const ItemRange window = plan.window->samples;
  std::vector<double> sum, source;
  double squares = 0;
  for (const Candidate& trial : CandidatesOf(plan, subject)) {
    const Stretch& stretch = subject.stretches[trial.stretch];
    if (trial.sample + window.begin < 0 || trial.sample + window.end > stretch.length) continue;
    const int64_t first = stretch.start + trial.sample + window.begin;
    source.assign(window.size(), 0);
    for (int i = 0; i < std::ssize(decomposition.channels); ++i) {
      const float* samples = &signals.row(decomposition.channels[i])[first];
      const double weight = decomposition.unmixing(component, i);
      for (size_t at = 0; at < source.size(); ++at) source[at] += weight * samples[at];
    }
    ShiftAndScale(source, Sum(source) / source.size(), 1, source);
    squares += Dot(source, source);
    sum.resize(source.size());
    AddScaled(sum, 1, source, sum);
  }
  return Dot(sum, sum) > kLockedVariance * squares;
}

absl::Status Subtract(const Decomposition& decomposition, std::span<const int> removed,
                      Signals& signals, Context& context) {
  constexpr int64_t kBlock = 512;
  if (removed.empty()) return absl::OkStatus();
  const std::vector<int>& channels = decomposition.channels;
  Matrix unmixing(removed.size(), channels.size()), patterns = unmixing;
  for (size_t i = 0; i < removed.size(); ++i) {
    std::ranges::copy(decomposition.unmixing.row(removed[i]), unmixing.row(i).begin());
    std::ranges::copy(decomposition.patterns.row(removed[i]), patterns.row(i).begin());
  }
  return context.ParallelFor((signals.length - 1) / kBlock + 1, [&](int64_t block, int) {
    const int size = std::min(kBlock, signals.length - block * kBlock);
    Matrix sources(removed.size(), size);
    std::vector<double> wide(size);
    const auto part = [&](int i) { return signals.row(channels[i]).subspan(block * kBlock, size); };
    for (int i = 0; i < std::ssize(channels); ++i) {
      std::ranges::copy(part(i), wide.begin());
      for (int k = 0; k < sources.rows(); ++k) {
        AddScaled(sources.row(k), unmixing(k, i), wide, sources.row(k));
      }
    }
    for (int i = 0; i < decomposition.brain_count; ++i) {
      std::ranges::copy(part(i), wide.begin());
      for (int k = 0; k < sources.rows(); ++k)
        AddScaled(wide, -patterns(k, i), sources.row(k), wide);
      std::ranges::copy(wide, part(i).begin());
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status RemoveEyeComponents(const Plan& plan, int participant, Signals& signals,
                                 v1::Result& report, Context& context) {
  const Subject& subject = plan.cohort.participants[participant];
  IcaOutcome outcome;
  ASSIGN_OR_RETURN(outcome.decomposition, Decompose(plan, subject, signals, context));
  ASSIGN_OR_RETURN(outcome.eyes, FindEyes(plan, subject, signals, outcome.decomposition, context));
  ASSIGN_OR_RETURN(outcome.removed, ChooseRemoved(plan, participant, outcome.eyes));
  const Sampling sampling(plan, subject, std::max<int64_t>(plan.cohort.rate / kJudgedRate, 1));
  for (const int component : outcome.removed) {
    Decomposition& found = outcome.decomposition;
    if (EogAddsNoise(sampling, signals, found, component)) {
      std::ranges::copy(found.brain_unmixing.row(component), found.unmixing.row(component).begin());
      outcome.without_eog.push_back(component);
    }
    if (plan.window && FollowsEvents(plan, subject, signals, outcome.decomposition, component)) {
      outcome.locked.push_back(component);
    }
  }
  int64_t half = std::llrint(kBlinkHalfSeconds * plan.cohort.rate);
  if (plan.cohort.epochs) half = std::min(half, subject.stretches[0].length / 4);
  const std::vector<int64_t> peaks = WholeBlinks(subject, outcome.eyes.blinks, half);
  outcome.blink = LargestBlink(outcome.decomposition, signals, peaks, half);
  RETURN_IF_ERROR(Subtract(outcome.decomposition, outcome.removed, signals, context));
  if (!peaks.empty()) {
    outcome.blink.after = MeanAround(signals.row(outcome.blink.channel), peaks, half);
  }
  ReportIca(plan, subject, outcome, report);
  return absl::OkStatus();
}

std::string DescribeIca(const Plan& plan) {
  const v1::PreprocessRequest& request = plan.request;
  const bool chosen = !request.remove_components().empty() || !request.keep_components().empty();
  return absl::StrCat(
      "For each participant, independent components (Picard-O; Ablin, Cardoso & Gramfort, 2018; "
      "seed ",
      request.seed(), ") were fitted to the good brain channels",
      plan.eog.empty() ? "" : " and the EOG",
      request.high_pass() < kIcaHighPass ? " of a copy high-passed at 1 Hz" : "",
      IcaStep(plan) > 1 ? absl::StrCat(", on one sample in ", IcaStep(plan)) : "",
      ", after whitening to ",
      request.has_ica_components() ? absl::StrCat("at most ", request.ica_components(), " axes")
                                   : "their rank",
      ". A component was removed from the brain channels if ", DescribeOcular(plan),
      chosen ? ", except where components were chosen by number" : "");
}

}  // namespace likeness::decoding::preprocessing
