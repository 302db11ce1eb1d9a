// Every random draw derives from (seed, purpose, index), so it cannot depend on which thread or
// replica makes it. Boost's distributions, unlike the standard's, are the same everywhere.
#pragma once

#include <boost/random/splitmix64.hpp>
#include <boost/random/uniform_int_distribution.hpp>
#include <boost/random/xoshiro.hpp>
#include <cstdint>
#include <span>
#include <utility>

namespace likeness {

// Keeps the draws of different analyses apart. Published numbers depend on these values.
enum class RandomPurpose : uint64_t {
  kStimulusBootstrap = 1,
  kParticipantBootstrap = 2,
  kLabelPermutation = 3,
};

class RandomStream {
 public:
  RandomStream(int64_t seed, RandomPurpose purpose, int64_t index)
      : engine_(Mix(Mix(Mix(seed) + static_cast<uint64_t>(purpose)) + index)) {}

  // Uniform from 0 to `count` - 1.
  int Below(int count) {
    return boost::random::uniform_int_distribution<int>(0, count - 1)(engine_);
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
