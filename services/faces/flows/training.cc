#include "services/faces/flows/training.h"

#include <ATen/Context.h>
#include <ATen/TensorIndexing.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <atomic>

#include "absl/cleanup/cleanup.h"
#include "common/ops/adam_constants.h"
#include "common/ops/device.h"
#include "common/ops/ops.h"
#include "services/faces/flows/packed_flow.h"

namespace likeness::faces {
namespace {

// The flows are independent, so a thread takes one through all the steps while it is in the cache.
absl::Status TrainInTurn(const FlowShape& shape, const TrainingSet& set, const Recipe& recipe,
                         ItemRange steps, FlowState& state, Context& context) {
  std::atomic<int64_t> taken = 0;
  return context.ParallelFor(shape.flows, [&](int64_t flow, int) -> absl::Status {
    KeepWorkOnThisThread();
    // The moments of a silent unit decay into denormal numbers, which are slow.
    at::Context::setFlushDenormal(true);
    const absl::Cleanup restore = [] { at::Context::setFlushDenormal(false); };
    PackedFlow packed(shape, set, recipe, state, flow, steps.begin);
    for (int64_t step = 0; step < steps.size(); ++step) {
      RETURN_IF_ERROR(context.KeepGoing());
      packed.Step();
      if (++taken % shape.flows == 0) context.Advance();
    }
    packed.Unpack();
    return absl::OkStatus();
  });
}

FlowWeights CopiesOn(at::Device place, const FlowWeights& weights) {
  FlowWeights copies;
  for (const at::Tensor& matrix : weights) {
    copies.push_back(matrix.to(place, at::kFloat, /*non_blocking=*/false, /*copy=*/true));
  }
  return copies;
}

// All flows at once, by batched products and autograd.
absl::Status TrainTogether(const TrainingSet& set, const Recipe& recipe, ItemRange steps,
                           FlowState& state, at::Device place, Context& context) {
  const TrainingSet there{set.points.to(place), set.conditions.to(place),
                          set.jitter_scale.to(place), set.jitter_pool.to(place)};
  const FlowState own{CopiesOn(place, state.weights), CopiesOn(place, state.mean),
                      CopiesOn(place, state.square)};
  const at::Tensor count = there.points.new_zeros({});
  const std::vector<at::Tensor> counts(own.weights.size(), count);
  for (int64_t step = steps.begin + 1; step <= steps.end; ++step) {
    RETURN_IF_ERROR(context.KeepGoing());
    const Batch batch = recipe.BatchAt(step, set.conditions.size(0));
    const at::Tensor faces = at::tensor(batch.faces).to(place);
    FlowWeights traced;
    for (const at::Tensor& matrix : own.weights) traced.push_back(matrix.detach().requires_grad_());
    const auto [z, log_determinant] =
        ToNormal(traced, there.WithJitter(there.points.index_select(1, faces), batch.jitter_starts),
                 there.conditions.index_select(0, faces));
    z.square().sum().div(2).sub(log_determinant.sum()).div(recipe.batch_size).backward();
    FlowWeights gradients;
    for (const at::Tensor& matrix : traced) gradients.push_back(matrix.grad());
    count.fill_(step);
    at::_fused_adamw_(own.weights, gradients, own.mean, own.square, {}, counts, recipe.RateAt(step),
                      kAdamBeta1, kAdamBeta2, recipe.weight_decay, kAdamEpsilon, /*amsgrad=*/false,
                      /*maximize=*/false);
    context.Advance();
  }
  for (size_t matrix = 0; matrix < own.weights.size(); ++matrix) {
    state.weights[matrix].copy_(own.weights[matrix]);
    state.mean[matrix].copy_(own.mean[matrix]);
    state.square[matrix].copy_(own.square[matrix]);
  }
  return absl::OkStatus();
}

}  // namespace

at::Tensor TrainingSet::WithJitter(const at::Tensor& some_points, at::IntArrayRef starts) const {
  const at::Tensor runs = jitter_pool.unfold(0, some_points.size(2), 1)
                              .index({at::tensor(starts).to(jitter_pool.device())});
  return some_points.addcmul(jitter_scale.unsqueeze(1), runs);
}

absl::Status TrainFlows(const FlowShape& shape, const TrainingSet& set, const Recipe& recipe,
                        ItemRange steps, FlowState& state, Context& context) {
  const Device& device = ProcessDevice();
  return device.portable ? TrainTogether(set, recipe, steps, state, device.place, context)
                         : TrainInTurn(shape, set, recipe, steps, state, context);
}

double TrainingBytes(const FlowShape& shape, const Recipe& recipe, int threads) {
  FlowShape padded = shape;
  padded.hidden += kPanelColumns;
  padded.directions += kPanelColumns;
  const double activations =
      4.0 * recipe.batch_size * shape.flows *
      (padded.conditions + 6 * shape.couplings * (padded.hidden + padded.directions));
  const double all = 4 * padded.Bytes() + activations;
  return ProcessDevice().portable ? all
                                  : all / shape.flows * std::min<int64_t>(threads, shape.flows);
}

}  // namespace likeness::faces
