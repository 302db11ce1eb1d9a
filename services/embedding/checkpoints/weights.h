#pragma once

#include <ATen/core/Tensor.h>

#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "services/embedding/checkpoints/safetensors.h"

namespace likeness::embedding {

// The tensors of a checkpoint, by name. Thread-safe.
class Weights {
 public:
  Weights(const ByteSource& file, TensorIndex index) : file_(file), index_(std::move(index)) {}

  bool Has(const std::string& name) const { return index_.contains(name); }
  // The size of the first dimension, or 0 if there is no such tensor.
  int64_t Rows(const std::string& name) const;
  // What all the tensors take as float32.
  int64_t Bytes() const;

  // As float32. Fails if the tensor is missing or has another shape.
  absl::StatusOr<at::Tensor> Read(const std::string& name, at::IntArrayRef shape);

  // A tensor that nobody read belongs to a variant of the network that was not built.
  absl::Status CheckAllRead() const;

 private:
  const ByteSource& file_;
  const TensorIndex index_;
  mutable std::mutex mutex_;
  std::set<std::string> read_;
};

}  // namespace likeness::embedding
