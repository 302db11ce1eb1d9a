#include "services/embedding/training/adam.h"

#include <ATen/Context.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/cat.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "common/ops/adam_constants.h"
#include "common/ops/ops.h"
#include "services/embedding/training/learner.h"

namespace likeness::embedding {
namespace {

constexpr int64_t kBlockFloats = 1 << 17;

at::Tensor AsMatrix(const at::Tensor& tensor) { return tensor.view({tensor.size(0), -1}); }

// The gradient has at most one pair of factors.
at::Tensor RowsOf(const Gradient& gradient, int64_t first, int64_t count) {
  at::Tensor sum;
  if (!gradient.left.empty()) {
    sum = gradient.left[0].narrow(1, first, count).t().mm(gradient.right[0]);
  }
  for (const at::Tensor& term : gradient.terms) {
    const at::Tensor rows = AsMatrix(term).narrow(0, first, count);
    sum = sum.defined() ? sum.add(rows) : rows;
  }
  return sum;
}

}  // namespace

Adam::Adam(const std::vector<at::Tensor>& parameters, double learning_rate, double weight_decay)
    : learning_rate_(learning_rate),
      weight_decay_(weight_decay),
      steps_(parameters[0].new_zeros({})) {
  for (size_t index = 0; index < parameters.size(); ++index) {
    const at::Tensor weights = AsMatrix(parameters[index].detach());
    const at::Tensor mean = AllocateLike(weights);
    const at::Tensor square = AllocateLike(weights);
    state_.insert(state_.end(), {weights, mean, square});
    const int64_t rows =
        weights.is_cpu() ? std::max<int64_t>(kBlockFloats / weights.size(1), 1) : weights.size(0);
    for (int64_t first = 0; first < weights.size(0); first += rows) {
      const auto part = [&](const at::Tensor& all) { return all.slice(0, first, first + rows); };
      blocks_.push_back({index, first, part(weights), part(mean), part(square)});
    }
  }
}

absl::Status Adam::Step(std::vector<Gradient> gradients, Context& context) {
  for (Gradient& gradient : gradients) {
    if (gradient.left.size() > 1) {
      gradient.left = {at::cat(gradient.left)};
      gradient.right = {at::cat(gradient.right)};
    }
  }
  steps_.fill_(++step_count_);
  return context.ParallelFor(std::ssize(blocks_), [&](int64_t index, int) {
    KeepWorkOnThisThread();
    // The moments of a silent unit decay into denormal numbers, which can be a hundred times
    // slower.
    at::Context::setFlushDenormal(true);
    const absl::Cleanup restore = [] { at::Context::setFlushDenormal(false); };
    const Block& block = blocks_[index];
    if (step_count_ == 1) {  // Here the threads share the cost of fresh pages.
      block.mean.zero_();
      block.square.zero_();
    }
    const at::Tensor gradient =
        RowsOf(gradients[block.parameter], block.first_row, block.weights.size(0));
    at::_fused_adamw_(block.weights, gradient, block.mean, block.square, {}, steps_, learning_rate_,
                      kAdamBeta1, kAdamBeta2, weight_decay_, kAdamEpsilon, /*amsgrad=*/false,
                      /*maximize=*/false);
    return absl::OkStatus();
  });
}

}  // namespace likeness::embedding
