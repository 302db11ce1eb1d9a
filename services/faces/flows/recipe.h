// What each step of the flows' training does. It depends on the step's number alone, so a training
// can be cut anywhere.
#pragma once

#include <cstdint>
#include <vector>

namespace likeness::faces {

// Jitter is a run of normal numbers from a pool, which costs far less than drawing them. A run
// starts at one of so many places.
inline constexpr int kJitterStarts = 1 << 16;

// Standard normal numbers, enough for runs of this length.
std::vector<float> DrawJitterPool(int64_t seed, int64_t length);

struct Batch {
  std::vector<int64_t> faces;  // Drawn with replacement.
  std::vector<int64_t> jitter_starts;
};

// Steps count from 1.
struct Recipe {
  double RateAt(int64_t step) const { return step > decay_step ? rate / 10 : rate; }
  Batch BatchAt(int64_t step, int64_t faces) const;

  int64_t batch_size;
  double rate;
  int64_t decay_step;
  double weight_decay;
  int64_t seed;
};

}  // namespace likeness::faces
