#include "services/faces/inversion/backbone.h"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/prelu.h>

#include "services/faces/inversion/convolution.h"

namespace likeness::faces {
namespace {

// A batch normalisation, as a factor and an offset for each channel.
Affine NormOf(const Tensors& tensors, const std::string& name) {
  constexpr double kEpsilon = 1e-5;
  const auto part = [&](const char* ending) { return tensors.at(name + ending); };
  const at::Tensor factor = part(".weight").mul(part(".running_var").add(kEpsilon).rsqrt());
  return {factor, part(".bias").sub(part(".running_mean").mul(factor))};
}

Affine Folded(const at::Tensor& kernel, const Affine& norm) {
  return {kernel.mul(norm.weight.view({-1, 1, 1, 1})), norm.bias};
}

OwnedOp Convolution(const Affine& kernel, int64_t side, int64_t stride) {
  return MakePlainConvolution(kernel, side, Sweep::Same(kernel.weight.size(2), stride));
}

at::Tensor Rectified(const at::Tensor& map, const at::Tensor& slopes) {
  return at::prelu(map.view({-1, map.size(3)}), slopes).view(map.sizes());
}

// offset + factor × map.
at::Tensor Scaled(const at::Tensor& offset, const at::Tensor& factor, const at::Tensor& map,
                  Workspace& workspace) {
  at::Tensor result = BorrowTensor(map.sizes(), workspace);
  return at::addcmul_out(result, offset, map, factor);
}

}  // namespace

Stem::Stem(const Tensors& tensors)
    : convolution_(
          Convolution(Folded(tensors.at("0.weight"), NormOf(tensors, "1")), kEncoderImageSide, 1)),
      slopes_(tensors.at("2.weight")) {}

at::Tensor Stem::operator()(const at::Tensor& image, Workspace& workspace) const {
  return Rectified((*convolution_)(image, workspace), slopes_);
}

double ResidualUnit::Bytes(const EncoderLayout::Unit& design) {
  const double second = (design.halves ? 9 : kWinogradPoints) * design.outputs;
  return (kWinogradPoints * design.inputs + second) * design.outputs * sizeof(float);
}

ResidualUnit::ResidualUnit(const EncoderLayout::Unit& design, const Tensors& tensors)
    : stride_(design.halves ? 2 : 1),
      norm_(NormOf(tensors, "res_layer.0")),
      slopes_(tensors.at("res_layer.2.weight")),
      squeeze_(tensors.at("res_layer.5.fc1.weight").flatten(1)),
      excite_(tensors.at("res_layer.5.fc2.weight").flatten(1)) {
  const int64_t side = design.input_side;
  first_ =
      Convolution({tensors.at("res_layer.1.weight"), slopes_.new_zeros(slopes_.sizes())}, side, 1);
  second_ = Convolution(Folded(tensors.at("res_layer.3.weight"), NormOf(tensors, "res_layer.4")),
                        side, stride_);
  if (design.inputs == design.outputs) return;
  projection_ = Convolution(
      Folded(tensors.at("shortcut_layer.0.weight"), NormOf(tensors, "shortcut_layer.1")), side,
      stride_);
}

at::Tensor ResidualUnit::operator()(const at::Tensor& map, Workspace& workspace) const {
  at::Tensor change = Scaled(norm_.bias, norm_.weight, map, workspace);
  change = Rectified((*first_)(change, workspace), slopes_);
  change = (*second_)(change, workspace);
  const at::Tensor mean = change.view({-1, change.size(3)}).mean(0);
  const at::Tensor gate = excite_.mv(squeeze_.mv(mean).relu()).sigmoid();
  const at::Tensor shortcut = projection_ ? (*projection_)(map, workspace)
                                          : map.slice(1, 0, {}, stride_).slice(2, 0, {}, stride_);
  return Scaled(shortcut, gate, change, workspace);
}

}  // namespace likeness::faces
