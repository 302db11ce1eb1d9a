#include "common/ops/panel_product.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/ops/panel_product.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace likeness::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> d;
using Vector = hn::Vec<decltype(d)>;

// A block of sums that fills the registers: 32 of them with AVX-512, and otherwise 16.
constexpr int kMostRows = 6;
constexpr int kMostVectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
constexpr int kLanes = hn::MaxLanes(d);

// Where the weights that are needed next begin, and how many bytes to go on at each step.
struct Lookahead {
  uintptr_t address;
  int64_t step;
};

template <int kRows, int kVectors>
void MultiplyBlock(const float* left, int64_t left_step, int64_t depth, const float* panel,
                   float* out, int64_t columns, bool adds, Lookahead ahead) {
  Vector sums[kRows * kVectors];
  HWY_UNROLL(24)
  for (Vector& sum : sums) sum = hn::Zero(d);
  for (int64_t k = 0; k < depth; ++k) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the weights.
    __builtin_prefetch(reinterpret_cast<const void*>(ahead.address + k * ahead.step), 0, 2);
    Vector weights[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      weights[v] = hn::LoadU(d, panel + k * kPanelColumns + v * kLanes);
    }
    HWY_UNROLL(6)
    for (int row = 0; row < kRows; ++row) {
      const Vector factor = hn::Set(d, left[row * left_step + k]);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        sums[row * kVectors + v] = hn::MulAdd(factor, weights[v], sums[row * kVectors + v]);
      }
    }
  }
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* const to = out + i / kVectors * columns + i % kVectors * kLanes;
    hn::StoreU(adds ? sums[i] + hn::LoadU(d, to) : sums[i], d, to);
  }
}

// For the first `width` columns of the panel that starts at column `first`.
template <int kVectors>
void MultiplyPanel(const PanelProduct& product, int64_t first, int64_t width) {
  const auto [left, rows, depth, panels, columns, out, adds, left_step] = product;
  constexpr int kBlockColumns = kVectors * kLanes;
  constexpr decltype(&MultiplyBlock<1, kVectors>) kByRows[kMostRows] = {
      MultiplyBlock<1, kVectors>, MultiplyBlock<2, kVectors>, MultiplyBlock<3, kVectors>,
      MultiplyBlock<4, kVectors>, MultiplyBlock<5, kVectors>, MultiplyBlock<6, kVectors>};
  const int64_t groups = (rows + kMostRows - 1) / kMostRows;
  // The blocks of one panel share the fetching of the next.
  const int64_t blocks = groups * (width / kBlockColumns);
  const int64_t step = (kPanelColumns * sizeof(float) + blocks - 1) / blocks;
  const float* const panel = panels + first * depth;
  Lookahead ahead{reinterpret_cast<uintptr_t>(panel + kPanelColumns * depth), step};
  for (int64_t column = 0; column < width; column += kBlockColumns) {
    for (int64_t group = 0, row = 0; group < groups; ++group) {
      const int64_t count = rows / groups + (group < rows % groups ? 1 : 0);
      kByRows[count - 1](left + row * left_step, left_step, depth, panel + column,
                         out + row * columns + first + column, columns, adds, ahead);
      ahead.address += step * depth;
      row += count;
    }
  }
}

void Multiply(const PanelProduct& product) {
  int64_t first = 0;
  for (; first + kPanelColumns <= product.columns; first += kPanelColumns) {
    MultiplyPanel<kMostVectors>(product, first, kPanelColumns);
  }
  if (first < product.columns) MultiplyPanel<2>(product, first, kPanelColumns / 2);
}

}  // namespace
}  // namespace likeness::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness {

HWY_EXPORT(Multiply);

void PackPanel(const float* rows, int64_t stride, int64_t count, int64_t depth, float* panel) {
  std::memset(panel, 0, depth * kPanelColumns * sizeof(float));
  // Four rows at a time let the compiler turn them with vectors.
  int64_t row = 0;
  for (; row + 4 <= count; row += 4) {
    for (int64_t k = 0; k < depth; ++k) {
      const float* from = rows + row * stride + k;
      const float four[] = {from[0], from[stride], from[2 * stride], from[3 * stride]};
      std::memcpy(panel + k * kPanelColumns + row, four, sizeof(four));
    }
  }
  for (; row < count; ++row) {
    for (int64_t k = 0; k < depth; ++k) panel[k * kPanelColumns + row] = rows[row * stride + k];
  }
}

void MultiplyByPanels(const PanelProduct& product) { HWY_DYNAMIC_DISPATCH(Multiply)(product); }

}  // namespace likeness
#endif
