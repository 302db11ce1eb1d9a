// Every random draw derives from (seed, purpose, index), so it cannot depend on which thread or
// replica makes it. The standard's distributions differ between libraries, so none is used.
#pragma once

#include <boost/random/splitmix64.hpp>
#include <boost/random/xoshiro.hpp>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <utility>

namespace likeness {

// Keeps the draws of different analyses apart. Published numbers depend on these values.
enum class RandomPurpose : uint64_t {
  kStimulusBootstrap = 1,
  kParticipantBootstrap = 2,
  kLabelPermutation = 3,
  kCrossValidation = 4,
  kLayout = 5,
  kSelection = 6,
  kVerification = 7,
  kValidationDraw = 30,
  kHeadWeights = 31,
  kTrainingOrder = 32,
  kDropoutMasks = 33,
  kDecodingSplit = 40,
  kDecodingLabels = 41,
  kIndependentComponents = 42,
  kSignFlips = 43,
  kTrialFolds = 44,
  kPhases = 45,
  kLatents = 50,
  kGeneratorNoise = 51,
  kFlowWeights = 53,
  kFlowBatches = 54,
  kFlowHoldOut = 55,
  kFlowSamples = 56,
  kFlowJitter = 57,
};

class RandomStream {
 public:
  RandomStream(int64_t seed, RandomPurpose purpose, int64_t index)
      : engine_(Mix(Mix(Mix(seed) + static_cast<uint64_t>(purpose)) + index)) {}

  // Uniform from 0 to `count` - 1, to within count / 2^64. A product is far faster than a
  // remainder.
  int Below(int count) { return static_cast<unsigned __int128>(engine_()) * count >> 64; }

  // Uniform from 0 up to 1.
  double Fraction() { return (engine_() >> 11) * 0x1p-53; }

  // Standard normal, by Box and Muller's transform.
  double Normal() {
    const double radius = std::sqrt(-2 * std::log1p(-Fraction()));
    return radius * std::cos(2 * std::numbers::pi * Fraction());
  }

  template <typename T>
  void Shuffle(std::span<T> items) {
    for (int left = static_cast<int>(items.size()); left > 1; --left) {
      std::swap(items[left - 1], items[Below(left)]);
    }
  }

 private:
  static uint64_t Mix(uint64_t value) { return boost::random::splitmix64(value)(); }

  boost::random::xoshiro256pp engine_;
};

}  // namespace likeness
