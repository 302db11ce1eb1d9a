#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "common/checkpoints/weights.h"
#include "common/compute/thread_pool.h"
#include "services/embedding/networks/load.h"

namespace likeness::embedding {

using Tensors = std::map<std::string, at::Tensor>;

// A model's weights, with a new head, as the leaves of autograd's graphs. An architecture's own
// loader builds a differentiable network of them.
class Learner : private Weights {
 public:
  struct Head {
    std::string tensor;
    int64_t classes;
    int64_t seed;
    bool is_new;
  };

  // Reads the weights onto the process's device. At first, all that can be trained are.
  static absl::StatusOr<std::unique_ptr<Learner>> Load(const Blueprint& blueprint, Head head,
                                                       Context& context);

  const Tensors& tensors() const { return tensors_; }
  // Freezes all others. No network of this learner may be in use.
  void TrainOnly(const std::set<std::string>& names);

  // The network as the weights now are, for a batch of exactly `images`. Thread-safe.
  absl::StatusOr<std::shared_ptr<const Network>> NetworkFor(int64_t images);

 private:
  Learner(const Blueprint& blueprint, Head head, Context& context);

  std::optional<std::vector<int64_t>> Shape(const std::string& name) const override;
  absl::StatusOr<at::Tensor> Read(const std::string& name, at::IntArrayRef shape) override;
  // The model has been loaded, and so checked, before it is trained.
  void Skip(std::string_view) override {}
  absl::Status CheckAllRead() const override { return absl::OkStatus(); }

  bool InNewHead(const std::string& name) const;
  at::Tensor DrawHead(at::IntArrayRef shape) const;
  absl::StatusOr<std::unique_ptr<Network>> Build(int64_t images, Context& context);

  const Blueprint& blueprint_;
  const Head head_;
  std::unique_ptr<Weights> source_;
  // For building a network on the calling thread, with no sign in the job's progress.
  ThreadPool no_helpers_{1};
  Context quiet_;
  mutable std::mutex mutex_;
  Tensors tensors_;
  std::map<int64_t, std::shared_ptr<const Network>> lasting_;  // By batch size.
};

// Unset. On the CPU it lies on huge pages, through which Adam streams faster.
at::Tensor AllocateLike(const at::Tensor& tensor);

}  // namespace likeness::embedding
