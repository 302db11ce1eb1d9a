#include "services/faces/generator/packed.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <vector>

#include "common/checkpoints/fresh_tensor.h"
#include "common/ops/panel_product.h"

namespace likeness::faces {

at::Tensor Padded(const at::Tensor& tensor, int64_t axes) {
  std::vector<int64_t> margins(2 * tensor.dim());  // Both ends of each axis, from the last.
  for (int64_t axis = 0; axis < axes; ++axis) {
    margins.end()[-1 - 2 * axis] = PaddedChannels(tensor.size(axis)) - tensor.size(axis);
  }
  return at::constant_pad_nd(tensor, margins);
}

PackedMatrix::PackedMatrix(const at::Tensor& weight)
    : inputs_(weight.size(1)),
      outputs_(PaddedChannels(weight.size(0))),
      panels_(
          FreshTensor({(outputs_ + kPanelColumns - 1) / kPanelColumns, inputs_, kPanelColumns})) {
  const at::Tensor rows = weight.contiguous();
  for (int64_t first = 0; first < outputs_; first += kPanelColumns) {
    PackPanel(rows.data_ptr<float>() + first * inputs_, inputs_,
              std::min(kPanelColumns, rows.size(0) - first), inputs_,
              panels_.data_ptr<float>() + first * inputs_);
  }
}

void PackedMatrix::Multiply(const float* left, int64_t rows, float* out) const {
  MultiplyByPanels({left, rows, inputs_, panels_.data_ptr<float>(), outputs_, out});
}

at::Tensor PackedMatrix::Times(const at::Tensor& left) const {
  const at::Tensor out = at::empty({left.size(0), outputs_}, at::kFloat);
  Multiply(left.contiguous().data_ptr<float>(), left.size(0), out.data_ptr<float>());
  return out;
}

}  // namespace likeness::faces
