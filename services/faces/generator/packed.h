#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace likeness::faces {

// The tuned kernels take channels in multiples of this. Those that are added hold zeros.
inline constexpr int64_t kChannelStep = 32;
inline int64_t PaddedChannels(int64_t count) {
  return (count + kChannelStep - 1) / kChannelStep * kChannelStep;
}

// With zeros for the channels that the kernels add along these first axes.
at::Tensor Padded(const at::Tensor& tensor, int64_t axes);

// A weight [output, input], laid out for MultiplyByPanels. No row of a product depends on the
// others. Thread-safe.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  explicit PackedMatrix(const at::Tensor& weight);

  // From [row, input] to [row, output], whose outputs are padded.
  void Multiply(const float* left, int64_t rows, float* out) const;
  at::Tensor Times(const at::Tensor& left) const;

 private:
  int64_t inputs_ = 0;
  int64_t outputs_ = 0;
  at::Tensor panels_;
};

}  // namespace likeness::faces
