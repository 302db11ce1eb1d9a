#include "services/faces/generator/tuned_layers.h"

#include <algorithm>

#include "common/checkpoints/fresh_tensor.h"
#include "common/compute/sharding.h"
#include "common/ops/panel_product.h"
#include "common/ops/winograd.h"
#include "services/faces/generator/packed.h"

namespace likeness::faces {
namespace {

constexpr int64_t kTileSide = 4;
constexpr int64_t kTilePixels = kTileSide * kTileSide;
constexpr int64_t kCacheLine = 16;  // In values.
// With fewer pixels in a product, reading the weights takes longer than multiplying by them.
constexpr int64_t kPixelsAtOnce = 64;

ItemRange PartOf(int64_t items, int64_t part, int64_t parts) {
  return {items * part / parts, items * (part + 1) / parts};
}

// Few tiles stay in the cache, but the larger the weights, the more must share their reading.
int64_t MostTiles(int64_t channels) { return channels <= 128 ? 24 : channels <= 256 ? 48 : 66; }
// The extra line keeps a tile's 36 points from all falling in one set of the cache.
int64_t PointStride(int64_t channels) { return MostTiles(channels) * channels + kCacheLine; }
int64_t PlainScratch(int64_t channels) {
  return (2 * kWinogradPoints + kTilePixels) * PointStride(channels);
}

int64_t RowsAtOnce(int64_t side) { return std::max<int64_t>(1, kPixelsAtOnce / side); }
int64_t SpreadStride(int64_t channels, int64_t side) { return 6 * side * channels + kCacheLine; }
int64_t DoublingScratch(int64_t channels, int64_t side) {
  return RowsAtOnce(side) * side * 9 * channels + 4 * SpreadStride(channels, side);
}

class PlainLayer : public TunedLayer {
 public:
  explicit PlainLayer(const at::Tensor& weight)
      : channels_(weight.size(0)),
        weights_(FreshTensor({kWinogradPoints, (channels_ + kPanelColumns - 1) / kPanelColumns,
                              channels_, kPanelColumns})) {
    const at::Tensor taps = FreshTensor({3, 3, channels_, kPanelColumns}).zero_();
    for (int64_t first = 0; first < channels_; first += kPanelColumns) {
      const int64_t count = std::min(kPanelColumns, channels_ - first);
      taps.narrow(3, 0, count).copy_(weight.narrow(0, first, count).permute({2, 3, 1, 0}));
      WinogradTransformKernels(3, taps.data_ptr<float>(), channels_ * kPanelColumns,
                               weights_.data_ptr<float>() + first * channels_, weights_.stride(0));
    }
  }

  absl::Status Run(const LayerPass& pass, Context& context) const override {
    const int64_t tiles = pass.faces * Tiling(3, pass.side, pass.side).per_image();
    const int64_t most = MostTiles(channels_);
    const int64_t parts = std::max((tiles + most - 1) / most,
                                   std::min<int64_t>(tiles / kTilePixels, context.threads()));
    return context.ParallelFor(parts, [&](int64_t part, int slot) {
      const auto scratch = pass.scratch[slot].Borrow(PlainScratch(channels_) * sizeof(float));
      RunTiles(pass, PartOf(tiles, part, parts), static_cast<float*>(scratch.get()));
      return absl::OkStatus();
    });
  }

 private:
  void RunTiles(const LayerPass& pass, ItemRange tiles, float* scratch) const {
    const Tiling tiling(3, pass.side, pass.side);
    const int64_t stride = PointStride(channels_);
    float* const products = scratch + kWinogradPoints * stride;
    float* const sums = products + kWinogradPoints * stride;
    WinogradTransformInput({pass.input, pass.side, pass.side, channels_},
                           {tiling, tiles.begin, tiles.size(), scratch, stride});
    const float* const weights = weights_.data_ptr<float>();
    for (int64_t point = 0; point < kWinogradPoints; ++point) {
      MultiplyByPanels({scratch + point * stride, tiles.size(), channels_,
                        weights + point * weights_.stride(0), channels_,
                        products + point * stride});
    }
    // Each tile comes out as an image of its own.
    const std::vector<float> no_bias(channels_);
    WinogradTransformOutput({Tiling(3, kTileSide, kTileSide), 0, tiles.size(), products, stride},
                            no_bias.data(), TileEnd::kLinear,
                            {sums, kTileSide, kTileSide, channels_});
    const float* row = sums;
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const int64_t face = tile / tiling.per_image(), own = tile % tiling.per_image();
      const int64_t corner = (own / tiling.across * pass.side + own % tiling.across) * kTileSide;
      for (int64_t y = 0; y < kTileSide; ++y, row += kTileSide * channels_) {
        const int64_t place = corner + y * pass.side;
        const int64_t pixel = face * pass.side * pass.side + place;
        EndPixels(row, pass.endings[face],
                  {kTileSide, pass.noise + place,
                   pass.output != nullptr ? pass.output + pixel * channels_ : nullptr,
                   pass.image + pixel * 3});
      }
    }
  }

  const int64_t channels_;
  const at::Tensor weights_;  // [point, panel, input, column].
};

// Multiplies each pixel by all nine taps, and spreads the products while they are in the cache.
class DoublingLayer : public TunedLayer {
 public:
  explicit DoublingLayer(const at::Tensor& weight)
      : inputs_(weight.size(1)),
        outputs_(weight.size(0)),
        taps_(weight.permute({2, 3, 0, 1}).flatten(0, 2)) {}

  absl::Status Run(const LayerPass& pass, Context& context) const override {
    // A part multiplies the rows beside it too, so there are few.
    constexpr int64_t kUsualRows = 64, kFewestRows = 8;
    const int64_t rows = pass.faces * pass.side;
    const int64_t parts = std::max(
        {int64_t{1}, rows / kUsualRows, std::min<int64_t>(rows / kFewestRows, context.threads())});
    return context.ParallelFor(parts, [&](int64_t part, int slot) {
      const auto scratch =
          pass.scratch[slot].Borrow(DoublingScratch(outputs_, pass.side) * sizeof(float));
      RunRows(pass, PartOf(rows, part, parts), static_cast<float*>(scratch.get()));
      return absl::OkStatus();
    });
  }

 private:
  // Rows are numbered through all faces.
  void RunRows(const LayerPass& pass, ItemRange rows, float* scratch) const {
    const int64_t side = pass.side, stride = SpreadStride(outputs_, side);
    float* const zeros = scratch + 3 * stride;
    float* const products = zeros + stride;
    std::fill_n(zeros, stride, 0.0f);
    const auto spread = [&](int64_t row) { return scratch + row % 3 * stride; };
    const auto end_row = [&](int64_t row) {
      if (row < rows.begin || row >= rows.end) return;
      const int64_t y = row % side;
      SpreadDownAndEnd(
          {y > 0 ? spread(row - 1) : zeros, spread(row), y + 1 < side ? spread(row + 1) : zeros},
          pass.endings[row / side],
          {2 * side, pass.noise + y * 4 * side, pass.output + row * 4 * side * outputs_});
    };
    const int64_t begin = rows.begin - (rows.begin % side > 0 ? 1 : 0);
    const int64_t end = rows.end + (rows.end % side > 0 ? 1 : 0);
    for (int64_t first = begin; first < end; first += RowsAtOnce(side)) {
      const int64_t count = std::min(RowsAtOnce(side), end - first);
      taps_.Multiply(pass.input + first * side * inputs_, count * side, products);
      for (int64_t row = first; row < first + count; ++row) {
        SpreadAcross(products + (row - first) * side * 9 * outputs_, side, outputs_, spread(row));
        end_row(row - 1);
      }
    }
    end_row(end - 1);
  }

  const int64_t inputs_;
  const int64_t outputs_;
  const PackedMatrix taps_;  // Its outputs are [tap y, tap x, channel].
};

}  // namespace

std::unique_ptr<TunedLayer> MakePlainLayer(const at::Tensor& weight) {
  return std::make_unique<PlainLayer>(weight);
}

std::unique_ptr<TunedLayer> MakeDoublingLayer(const at::Tensor& weight) {
  return std::make_unique<DoublingLayer>(weight);
}

int64_t ScratchValues(int64_t channels, int64_t side) {
  return std::max(PlainScratch(channels), DoublingScratch(channels, side));
}

}  // namespace likeness::faces
