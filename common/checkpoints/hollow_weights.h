#pragma once

#include <ATen/ops/ones.h>

#include <memory>
#include <utility>

#include "common/checkpoints/weights.h"

namespace likeness {

// The shapes of other weights, without their values: each tensor is one number, seen many times.
// Only the portable Ops can be made from such tensors.
class HollowWeights : public Weights {
 public:
  explicit HollowWeights(std::unique_ptr<Weights> shapes) : shapes_(std::move(shapes)) {}

  std::optional<std::vector<int64_t>> Shape(const std::string& name) const override {
    return shapes_->Shape(name);
  }
  absl::StatusOr<at::Tensor> Read(const std::string&, at::IntArrayRef shape) override {
    return at::ones({}).expand(shape);
  }
  void Skip(std::string_view) override {}
  absl::Status CheckAllRead() const override { return absl::OkStatus(); }

 private:
  const std::unique_ptr<Weights> shapes_;
};

}  // namespace likeness
