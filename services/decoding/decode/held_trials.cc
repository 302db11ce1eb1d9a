#include "services/decoding/decode/held_trials.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "common/data/array.h"
#include "common/errors/wording.h"
#include "common/numerics/huge_pages.h"

namespace likeness::decoding {
namespace {

// The median of this many trials gives a channel's range, which one artefact then cannot upset.
constexpr int kProbes = 3;
// Shares of a value that its rounding may account for: 2 units in the last place of a float, and
// for a double, enough for the sums of a filter.
constexpr double kFloatRounding = 0x1p-22, kDoubleRounding = 0x1p-46;
// A channel this much smaller than its like is what subtraction has left of a reference. Any larger
// may be real: a plain array can hold teslas beside microvolts.
constexpr double kResidue = 0x1p-50;
// Sums of squares of larger numbers would overflow a float.
constexpr float kLargestHeld = 1e15;
// With one copy in so many trials, a score moves by about a hundredth at most.
constexpr int64_t kTrialsPerCopy = 50;
// Trials of fewer values may be equal by chance, if those are coarse.
constexpr int64_t kFewestValuesOfCopy = 32;

double LowerMedian(std::span<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// `probes` is [probe, channel, time]. The offset is a median over times too, since one that came
// from a loud time, such as a stimulator's pulse, would cost all the others their digits.
ChannelRange RangeOf(std::span<double> probes, int64_t channel, int64_t times) {
  const auto row = [&](int probe) {
    return probes.subspan(probes.size() / kProbes * probe + channel * times, times);
  };
  double each[kProbes];
  for (int probe = 0; probe < kProbes; ++probe) each[probe] = LowerMedian(row(probe));
  const double offset = LowerMedian(each);
  for (int probe = 0; probe < kProbes; ++probe) {
    const auto [least, most] = std::ranges::minmax(row(probe));
    each[probe] = std::max(most - offset, offset - least);
  }
  return {offset, LowerMedian(each)};
}

absl::StatusOr<std::vector<ChannelRange>> FindRanges(const eeg::Selection& selection,
                                                     const eeg::Participant& person,
                                                     std::span<const eeg::Trial> trials,
                                                     const eeg::TrialReader& reader) {
  const int64_t channels = std::ssize(person.channels), size = channels * selection.time.size();
  Buffer<double> probes(kProbes * size);
  for (int probe = 0; probe < kProbes; ++probe) {
    RETURN_IF_ERROR(reader.Read(trials[trials.size() * (2 * probe + 1) / (2 * kProbes)],
                                std::span(probes).subspan(probe * size, size)));
  }
  std::vector<ChannelRange> ranges;
  std::map<std::string_view, std::vector<int>> of_type;
  for (int channel = 0; channel < channels; ++channel) {
    ranges.push_back(RangeOf(probes, channel, selection.time.size()));
    of_type[person.channel_details[channel].type].push_back(channel);
  }
  const bool single = ElementBytes(person.epochs->value().array()) == sizeof(float);
  const double precision =
      (single ? kFloatRounding : kDoubleRounding) / std::sqrt(selection.downsample);
  for (const auto& [type, members] : of_type) {
    std::vector<double> scales;
    for (const int channel : members) scales.push_back(ranges[channel].scale);
    const double usual = LowerMedian(scales);
    for (const int channel : members) {
      ChannelRange& range = ranges[channel];
      range.rounding = std::max(precision * std::abs(range.offset), kResidue * usual);
      if (range.scale <= range.rounding) range.scale = std::max(usual, std::abs(range.offset));
      if (!std::isnormal(range.scale)) range.scale = 1;
    }
  }
  return ranges;
}

}  // namespace

const Frame::Source& Frame::SourceOf(int condition) const {
  return *std::ranges::find(sources, condition, &Source::condition);
}

HeldTrials::HeldTrials(const Plan& plan, int participant)
    : plan_(plan),
      participant_(participant),
      person_(plan.selection.participants[participant]),
      trials_(plan.trials[participant]),
      channels_(std::ssize(person_.channels)),
      conditions_(trials_.size()) {
  // On huge pages, a block of all the trials spreads evenly over the cache.
  ResizeOnHugePages(pages_, BytesFor(plan, participant) / sizeof(double));
  float* next = reinterpret_cast<float*>(pages_.data());
  for (const int condition : plan.conditions) {
    conditions_[condition].values = next;
    next += plan.blocks() * BlockSize(condition);
  }
}

double HeldTrials::BytesFor(const Plan& plan, int participant) {
  double trials = 0;
  for (const int condition : plan.conditions) trials += plan.trials[participant][condition].size();
  return trials * plan.selection.participants[participant].channels.size() * plan.blocks() *
         kTimeBlock * sizeof(float);
}

double HeldTrials::BytesToLoad(const Plan& plan, int participant, int threads) {
  const eeg::Participant& person = plan.selection.participants[participant];
  const double at_once =
      std::max<int64_t>(kProbes, std::min<int64_t>(threads, person.trials.size()));
  return at_once * person.channels.size() * plan.times() * sizeof(double);
}

absl::Status HeldTrials::Load(const Contrast& contrast, Context& context) {
  for (const int index : contrast.Conditions()) {
    Condition& condition = conditions_[index];
    if (!condition.ranges.empty()) continue;
    const std::vector<eeg::Trial>& trials = trials_[index];
    const eeg::TrialReader reader(plan_.selection, person_, context);
    ASSIGN_OR_RETURN(condition.ranges, FindRanges(plan_.selection, person_, trials, reader));
    condition.hashes.resize(trials.size());
    std::vector<Buffer<double>> samples(context.threads());
    RETURN_IF_ERROR(context.ParallelFor(std::ssize(trials), [&](int64_t place, int slot) {
      samples[slot].resize(channels_ * plan_.times());
      RETURN_IF_ERROR(reader.Read(trials[place], samples[slot]));
      condition.hashes[place] = absl::HashOf(BytesOf<double>(samples[slot]));
      return Hold({index, static_cast<int>(place)}, samples[slot]);
    }));
  }
  return absl::OkStatus();
}

absl::Status HeldTrials::Hold(TrialPlace trial, std::span<const double> samples) {
  const Condition& condition = conditions_[trial.condition];
  const int64_t times = plan_.times(), stride = BlockSize(trial.condition);
  for (int channel = 0; channel < channels_; ++channel) {
    const double offset = condition.ranges[channel].offset;
    const double factor = 1 / condition.ranges[channel].scale;
    const double* in = &samples[channel * times];
    int too_large = 0;
    float* const start = At(trial, 0) + channel * kTimeBlock;
    for (int64_t first = 0; first < times; first += kTimeBlock) {
      float* const out = start + first / kTimeBlock * stride;
      const int used = std::min<int64_t>(kTimeBlock, times - first);
      for (int lane = 0; lane < used; ++lane) out[lane] = (in[first + lane] - offset) * factor;
      std::fill(out + used, out + kTimeBlock, 0);
      for (int lane = 0; lane < kTimeBlock; ++lane) too_large += std::abs(out[lane]) > kLargestHeld;
    }
    if (too_large == 0) continue;
    return BadInput(Quoted(person_.id), " has a sample over 1e15 times the size of its channel's ",
                    "others: in trial ", trials_[trial.condition][trial.place].index + 1,
                    ", channel ", Quoted(person_.channel_details[channel].name),
                    ". If it stands for a missing value, remove that trial.");
  }
  return absl::OkStatus();
}

HeldTrials::Twins HeldTrials::FindTwins(const Contrast& contrast) const {
  absl::flat_hash_map<size_t, int64_t> seen;
  Twins twins;
  for (const int condition : contrast.Conditions()) {
    for (size_t place = 0; place < trials_[condition].size(); ++place) {
      const int64_t number = trials_[condition][place].index + 1;
      const auto [twin, is_new] = seen.emplace(conditions_[condition].hashes[place], number);
      if (!is_new && twins.copies++ == 0) twins.first = {twin->second, number};
    }
  }
  twins.distinct = std::ssize(seen);
  return twins;
}

absl::Status HeldTrials::RefuseCopies(const Contrast& contrast) const {
  if (channels_ * plan_.times() < kFewestValuesOfCopy) return absl::OkStatus();
  const Twins twins = FindTwins(contrast);
  const bool is_noiseless = twins.distinct <= std::ssize(contrast.Conditions());
  if (is_noiseless || twins.copies <= std::max<int64_t>(twins.distinct / kTrialsPerCopy, 1)) {
    return absl::OkStatus();
  }
  return BadInput("In ", Quoted(contrast.label), ", ", twins.copies, " trials of ",
                  Quoted(person_.id), " are copies of others, as trial ", twins.first[1],
                  " is of trial ", twins.first[0],
                  ". A copy would train while its twin tests. Keep one of each: was a file "
                  "imported twice, or an event given two conditions?");
}

Frame HeldTrials::FrameOf(const Contrast& contrast) const {
  const int average = plan_.options.average;
  // Equal inputs in two conditions differ by this much once they are held, summed and framed.
  Frame frame = {.relative_floor = 0x1p-24f * (8 + average)};
  for (const int condition : contrast.Conditions()) frame.sources.push_back({condition});
  for (int channel = 0; channel < channels_; ++channel) {
    const ChannelRange& first = conditions_[contrast.train[0]].ranges[channel];
    const ChannelRange& second = conditions_[contrast.train[1]].ranges[channel];
    const double offset = std::midpoint(first.offset, second.offset);
    const double gap = std::abs(first.offset - second.offset);
    const double scale = std::max({first.scale, second.scale, gap});
    frame.unit.push_back(scale);
    frame.floor.push_back((std::max(first.rounding, second.rounding) / std::sqrt(average) +
                           frame.relative_floor * gap) /
                          scale);
    for (Frame::Source& source : frame.sources) {
      const ChannelRange& range = conditions_[source.condition].ranges[channel];
      source.gain.push_back(range.scale / scale / average);
      source.shift.push_back((range.offset - offset) / scale / average);
    }
  }
  return frame;
}

}  // namespace likeness::decoding
