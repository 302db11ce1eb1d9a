#include "services/embedding/training/learner.h"

#include <ATen/SequenceNumber.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <cmath>
#include <utility>

#include "common/compute/random.h"
#include "common/ops/device.h"

namespace likeness::embedding {

at::Tensor AllocateLike(const at::Tensor& tensor) {
  if (!tensor.is_cpu()) return tensor.new_empty(tensor.sizes());
  const std::shared_ptr<void> buffer = AllocateBuffer(tensor.nbytes());
  return at::from_blob(buffer.get(), tensor.sizes(), [buffer](void*) {}, at::kFloat);
}

Learner::Learner(const Blueprint& blueprint, Head head, Context& context)
    : blueprint_(blueprint),
      head_(std::move(head)),
      quiet_(no_helpers_, context.chunks(), context.memory_budget()) {}

absl::StatusOr<std::unique_ptr<Learner>> Learner::Load(const Blueprint& blueprint, Head head,
                                                       Context& context) {
  std::unique_ptr<Learner> learner(new Learner(blueprint, std::move(head), context));
  ASSIGN_OR_RETURN(learner->source_, blueprint.open_weights(context));
  RETURN_IF_ERROR(learner->Build(1, context).status());
  return learner;
}

void Learner::TrainOnly(const std::set<std::string>& names) {
  lasting_.clear();
  for (auto& [name, tensor] : tensors_) {
    tensor = tensor.detach();
    if (names.contains(name)) tensor = AllocateLike(tensor).copy_(tensor).requires_grad_();
  }
}

absl::StatusOr<std::unique_ptr<Network>> Learner::Build(int64_t images, Context& context) {
  const Device device{ProcessDevice().place, true, images};
  const OnDevice scope(device);
  return blueprint_.build(*this, context);
}

absl::StatusOr<std::shared_ptr<const Network>> Learner::NetworkFor(int64_t images) {
  if (const std::lock_guard lock(mutex_); lasting_.contains(images)) return lasting_[images];
  const uint64_t autograd_nodes = at::sequence_number::peek();
  ASSIGN_OR_RETURN(std::shared_ptr<const Network> network, Build(images, quiet_));
  // What a loader computes from trained weights, as in folding a batch normalisation into a
  // convolution, is stale after a step. A network that has no such tensors can be used again.
  if (at::sequence_number::peek() == autograd_nodes) {
    const std::lock_guard lock(mutex_);
    lasting_[images] = network;
  }
  return network;
}

bool Learner::InNewHead(const std::string& name) const {
  return head_.is_new && (name == head_.tensor + ".weight" || name == head_.tensor + ".bias");
}

std::optional<std::vector<int64_t>> Learner::Shape(const std::string& name) const {
  return InNewHead(name) ? std::vector{head_.classes} : source_->Shape(name);
}

// As PyTorch starts a linear layer: uniform within ±1/√inputs. The weight is read before the bias.
at::Tensor Learner::DrawHead(at::IntArrayRef shape) const {
  const bool is_bias = shape.size() == 1;
  const std::lock_guard lock(mutex_);
  const int64_t inputs = is_bias ? tensors_.at(head_.tensor + ".weight").size(1) : shape[1];
  RandomStream random(head_.seed, RandomPurpose::kHeadWeights, is_bias);
  at::Tensor values = at::empty(shape);
  for (float& value : std::span(values.data_ptr<float>(), values.numel())) {
    value = static_cast<float>((2 * random.Fraction() - 1) / std::sqrt(inputs));
  }
  return values;
}

absl::StatusOr<at::Tensor> Learner::Read(const std::string& name, at::IntArrayRef shape) {
  if (const std::lock_guard lock(mutex_); tensors_.contains(name)) return tensors_[name];
  ASSIGN_OR_RETURN(const at::Tensor values,
                   InNewHead(name) ? DrawHead(shape) : source_->Read(name, shape));
  const bool is_statistic = name.ends_with(".running_mean") || name.ends_with(".running_var");
  const at::Tensor leaf =
      values.to(OnDevice::Current().place).contiguous().detach().requires_grad_(!is_statistic);
  const std::lock_guard lock(mutex_);
  return tensors_.try_emplace(name, leaf).first->second;
}

}  // namespace likeness::embedding
