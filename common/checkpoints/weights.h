#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/checkpoints/model_files.h"

namespace likeness {

// A network's tensors, by name. Thread-safe.
class Weights {
 public:
  virtual ~Weights() = default;

  // Nothing, if there is no such tensor. Untrained weights know of none, and make any when read.
  virtual std::optional<std::vector<int64_t>> Shape(const std::string& name) const = 0;
  bool Has(const std::string& name) const { return Shape(name).has_value(); }
  // The size of the first dimension, or 0 if there is no such tensor.
  int64_t Rows(const std::string& name) const {
    const auto shape = Shape(name);
    return shape && !shape->empty() ? shape->front() : 0;
  }

  // As float32. Fails if the tensor is missing or has another shape. It may lie on any device, or
  // be a parameter in training, so it is never changed in place.
  virtual absl::StatusOr<at::Tensor> Read(const std::string& name, at::IntArrayRef shape) = 0;

  // Declares the tensors whose names hold `part` to have no effect on this network's features.
  // After a "^", it must start the name.
  virtual void Skip(std::string_view part) = 0;
  // A tensor that nobody read or skipped belongs to a variant of the network that was not built.
  virtual absl::Status CheckAllRead() const = 0;
};

// What Read does about a tensor that is missing.
enum class Missing {
  kFails,
  // It gives a stand-in, so that CheckAllRead, which must follow, can tell how many there are.
  kIsCounted,
};

// The weights among a model's files, which must outlive them: safetensors or PyTorch's, in one file
// or in shards.
absl::StatusOr<std::unique_ptr<Weights>> OpenWeights(const ModelFiles& files,
                                                     Missing missing = Missing::kFails);
// Those in one of the files, or in the shards that it lists.
absl::StatusOr<std::unique_ptr<Weights>> OpenWeights(const ModelFiles& files,
                                                     const std::string& name,
                                                     Missing missing = Missing::kFails);

}  // namespace likeness
