#include "common/ops/winograd_convolution.h"

#include <algorithm>

#include "common/ops/panel_product.h"

namespace likeness {
namespace {

// Transforms a block of tiles, multiplies at each of the 36 points, and transforms back.
class WinogradConvolution : public Op {
 public:
  WinogradConvolution(const Affine& affine, TileEnd end)
      : outputs_(affine.weight.size(0)),
        inputs_(affine.weight.size(1)),
        kernel_(affine.weight.size(2)),
        end_(end),
        weights_(AllocateBuffer(Bytes())),
        bias_(affine.bias.contiguous()) {
    for (int64_t first = 0; first < outputs_; first += kPanelColumns) {
      const at::Tensor taps =
          affine.weight.narrow(0, first, kPanelColumns).permute({2, 3, 1, 0}).contiguous();
      WinogradTransformKernels(kernel_, taps.data_ptr<float>(), inputs_ * kPanelColumns,
                               Panels(0) + first * inputs_, inputs_ * outputs_);
    }
  }

  int64_t weight_bytes() const override { return Bytes(); }

 private:
  int64_t Bytes() const { return kWinogradPoints * inputs_ * outputs_ * sizeof(float); }
  float* Panels(int64_t point) const {
    return static_cast<float*>(weights_.get()) + point * inputs_ * outputs_;
  }

  // Few tiles stay in the cache, but the further off the weights lie, the more must share them.
  int64_t MostTiles() const { return Bytes() < (3 << 20) ? 24 : Bytes() < (12 << 20) ? 48 : 100; }

  at::Tensor Run(const at::Tensor& input, const at::Tensor& residual,
                 Workspace& workspace) const override {
    const int64_t shrink = end_ == TileEnd::kPooled ? 2 : 1;
    at::Tensor output = residual.defined() ? residual
                                           : BorrowTensor({input.size(0), input.size(1) / shrink,
                                                           input.size(2) / shrink, outputs_},
                                                          workspace);
    const Tiling tiling(kernel_, input.size(1), input.size(2));
    const int64_t tiles = input.size(0) * tiling.per_image();
    const int64_t blocks = (tiles + MostTiles() - 1) / MostTiles();
    // The extra cache line keeps a tile's 36 points from all falling in one set of the cache.
    const auto borrow_points = [&](int64_t channels) {
      return BorrowTensor({kWinogradPoints, MostTiles() * channels + 16}, workspace);
    };
    const at::Tensor factors = borrow_points(inputs_);
    const at::Tensor products = borrow_points(outputs_);
    const auto map = [](const at::Tensor& tensor) {
      return FeatureMap{tensor.data_ptr<float>(), tensor.size(1), tensor.size(2), tensor.size(3)};
    };
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = tiles * block / blocks;
      const int64_t count = tiles * (block + 1) / blocks - first;
      const TileBlock in{tiling, first, count, factors.data_ptr<float>(), factors.size(1)};
      const TileBlock out{tiling, first, count, products.data_ptr<float>(), products.size(1)};
      WinogradTransformInput(map(input), in);
      for (int64_t point = 0; point < kWinogradPoints; ++point) {
        MultiplyByPanels({in.points + point * in.point_stride, count, inputs_, Panels(point),
                          outputs_, out.points + point * out.point_stride});
      }
      WinogradTransformOutput(out, bias_.data_ptr<float>(), end_, map(output));
    }
    return output;
  }

  int64_t outputs_;
  int64_t inputs_;
  int64_t kernel_;
  TileEnd end_;
  std::shared_ptr<void> weights_;  // [point, panel, input, column].
  at::Tensor bias_;
};

}  // namespace

bool SuitsWinograd(const Affine& kernel, at::IntArrayRef input, Sweep sweep) {
  // The weights grow up to fourfold, which pays only if enough tiles share the reading of them.
  constexpr int64_t kFewestTiles = 16;
  return (sweep.size == 3 || sweep.size == 5) && sweep.stride == 1 &&
         sweep.padding == sweep.size / 2 && kernel.weight.size(0) % kPanelColumns == 0 &&
         kernel.weight.size(1) % kWinogradChannelStep == 0 &&
         input[0] * Tiling(sweep.size, input[1], input[2]).per_image() >= kFewestTiles;
}

OwnedOp MakeWinogradConvolution(const Affine& kernel, TileEnd end) {
  return std::make_unique<WinogradConvolution>(kernel, end);
}

}  // namespace likeness
