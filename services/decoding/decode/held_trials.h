// A participant's trials in memory, as float32 without loss.
//
// Each channel of each condition is held less an offset and over a scale, both found in double. So
// neither a DC offset nor the unit costs digits, and no condition's bits depend on another's. They
// only choose how numbers are written: a classifier's own centring and scaling undo them.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "common/numerics/buffer.h"
#include "services/decoding/decode/plan.h"

namespace likeness::decoding {

struct ChannelRange {
  double offset, scale;
  double rounding;  // A spread below this, in the input's unit, is no signal.
};

// Puts the conditions of one contrast on a common offset and scale.
struct Frame {
  struct Source {
    int condition;
    // [channel]: a held value's share of a sample is value * gain + shift.
    std::vector<float> gain, shift;
  };
  const Source& SourceOf(int condition) const;

  std::vector<Source> sources;
  std::vector<float> unit;  // [channel]: what 1 stands for in the input.
  // A channel is flat where the samples' spread is at most floor + relative_floor * |their mean|.
  std::vector<float> floor;
  float relative_floor;
};

class HeldTrials {
 public:
  HeldTrials(const Plan& plan, int participant);
  // Once it holds all the plan's conditions.
  static double BytesFor(const Plan& plan, int participant);
  // What reading them takes besides.
  static double BytesToLoad(const Plan& plan, int participant, int threads);

  int participant() const { return participant_; }
  // Reads those of the contrast's conditions that it does not hold yet.
  absl::Status Load(const Contrast& contrast, Context& context);

  Frame FrameOf(const Contrast& contrast) const;
  // Trials that have the very samples of earlier ones.
  struct Twins {
    std::array<int64_t, 2> first = {};  // Numbered from 1, or zeros.
    int64_t copies = 0, distinct = 0;
  };
  Twins FindTwins(const Contrast& contrast) const;
  absl::Status RefuseCopies(const Contrast& contrast) const;
  // [channel, kTimeBlock]
  const float* Block(TrialPlace trial, int64_t block) const { return At(trial, block); }

 private:
  struct Condition {
    std::vector<ChannelRange> ranges;  // Empty until it is read.
    std::vector<size_t> hashes;        // Of each trial's samples.
    float* values = nullptr;           // [block, trial, channel, kTimeBlock]
  };

  // The floats in one block of all the condition's trials.
  int64_t BlockSize(int condition) const {
    return std::ssize(trials_[condition]) * channels_ * kTimeBlock;
  }
  float* At(TrialPlace trial, int64_t block) const {
    return conditions_[trial.condition].values + block * BlockSize(trial.condition) +
           int64_t{trial.place} * channels_ * kTimeBlock;
  }
  absl::Status Hold(TrialPlace trial, std::span<const double> samples);

  const Plan& plan_;
  const int participant_;
  const eeg::Participant& person_;
  const TrialsByCondition& trials_;
  const int channels_;
  std::vector<Condition> conditions_;
  Buffer<double> pages_;  // The memory of all the values.
};

}  // namespace likeness::decoding
