#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"

namespace likeness::embedding {

// A parameter's gradient, as the sum of its `terms` and of each `left`ᵀ × `right`.
struct Gradient {
  std::vector<at::Tensor> terms;  // Contiguous.
  std::vector<at::Tensor> left;   // [image, the parameter's row].
  std::vector<at::Tensor> right;  // [image, its column].
};

// Adam (Kingma & Ba 2015) with PyTorch's constants, and AdamW's decay.
//
// With small batches, a step is bound by memory. So a block of the gradient is put together in the
// cache and used at once, and each weight and moment is read and written once.
class Adam {
 public:
  Adam(const std::vector<at::Tensor>& parameters, double learning_rate, double weight_decay);

  // Takes a gradient for each parameter.
  absl::Status Step(std::vector<Gradient> gradients, Context& context);

  // The parameters and their moments, which with the count of steps decide all later steps.
  const std::vector<at::Tensor>& state() const { return state_; }
  int64_t step_count() const { return step_count_; }
  void set_step_count(int64_t count) { step_count_ = count; }

 private:
  // Some rows of a parameter, and their moments.
  struct Block {
    size_t parameter;
    int64_t first_row;
    at::Tensor weights;
    at::Tensor mean;
    at::Tensor square;
  };

  const double learning_rate_;
  const double weight_decay_;
  std::vector<at::Tensor> state_;
  std::vector<Block> blocks_;
  int64_t step_count_ = 0;
  at::Tensor steps_;  // The same, on the device.
};

}  // namespace likeness::embedding
