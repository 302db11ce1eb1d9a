// Draws one latent at a time, and tells how a loss on its image depends on it.
#pragma once

#include <memory>

#include "services/faces/generator/generator.h"
#include "services/faces/inversion/back_pass.h"

namespace likeness::faces {

// For one thread. Tensors are on the process's device.
class Tracer {
 public:
  virtual ~Tracer() = default;
  // From a latent [row, unit] to its image [1, channel, y, x], which lasts until the next call.
  virtual absl::StatusOr<at::Tensor> Draw(const at::Tensor& latent, Context& context) = 0;
  // From the gradient by the last image to that by its latent. Once for each image, at most.
  virtual at::Tensor Back(const at::Tensor& by_image) = 0;
};

// What a job's tracers share. Thread-safe.
class Tracing {
 public:
  // Of the CPU's memory.
  struct Needs {
    double shared_bytes;
    double tracer_bytes;
  };
  // Unless it `goes_back`, its tracers only draw. The generator outlives it, and it them.
  Tracing(const Generator& generator, bool goes_back)
      : generator_(generator), goes_back_(goes_back) {}

  Needs needs(int threads) const;
  // Before the first tracer is made.
  absl::Status Prepare(Context& context);
  std::unique_ptr<Tracer> NewTracer() const;

 private:
  const Generator& generator_;
  const bool goes_back_;
  std::unique_ptr<const BackPass> back_pass_;
};

}  // namespace likeness::faces
