// Fits a W+ latent to an image by gradient descent through the generator.
//
// Both images are compared at the target's size, and at each half of it down to 8 pixels. The loss
// is the mean over these scales of the mean squared difference between their pixels, plus that
// between the steps from each pixel to its neighbours; plus `pull` times the latent's mean squared
// distance from its start, in standard deviations of W.
#pragma once

#include <ATen/core/Tensor.h>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "services/faces/inversion/tracer.h"

namespace likeness::faces {

struct RefinementOptions {
  int64_t steps;
  double learning_rate;  // In standard deviations of W.
  double pull;
};

// Errors are root mean squares in grey levels, of the generator's image as a file would hold it.
struct Fit {
  float error_before;
  float error_after;
  float contrast;  // The error of the best plain colour.
  int32_t step;    // That of the latent that was kept. The start is 0.
};

// Thread-safe.
class Refiner {
 public:
  Refiner(const Generator& generator, RefinementOptions options);

  // `target` is [channel, y, x] from -1 to 1, and its side divides the generator's. `latent`,
  // [row, unit], becomes that with the least loss among those whose error is no more than its own.
  // Both are on the CPU. Fails if the loss diverges.
  absl::StatusOr<Fit> Refine(at::Tensor target, at::Tensor& latent, Tracer& tracer,
                             Context& context) const;

 private:
  RefinementOptions options_;
  at::Tensor deviations_;  // Of each unit of W.
};

}  // namespace likeness::faces
