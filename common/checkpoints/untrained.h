#pragma once

#include <cstdint>
#include <memory>

#include "common/checkpoints/config.h"
#include "common/checkpoints/weights.h"

namespace likeness {

// How a family's reference implementation starts its weights. docs/weights.md has the figures.
enum class Initialisation {
  kNone,     // It cannot be had untrained.
  kPyTorch,  // The defaults of Conv2d and Linear.
  kVgg,
  kResNet,
  kResMem,
  kTransformer,
  kGpt2,
  kClip,
};

// A tensor depends only on the seed, the rule, and its own name and shape. A layer's weight must be
// read before its bias. The context must outlive them.
absl::StatusOr<std::unique_ptr<Weights>> MakeUntrainedWeights(Initialisation rule, int64_t seed,
                                                              bool images, Config& config,
                                                              Context& context);

}  // namespace likeness
