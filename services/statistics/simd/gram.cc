#include "services/statistics/simd/gram.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/statistics/simd/gram.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace likeness::statistics::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
constexpr int kLanes = hn::MaxLanes(hn::ScalableTag<T>());
template <typename T>
constexpr int kStripRows = kVectorsInStrip * kLanes<T>;
// The sums of this many rows with a strip fill three quarters of the registers.
template <typename T>
constexpr int kKernelRows = std::min(HWY_TARGET <= HWY_AVX3 ? 8 : 4, kLanes<T>);

template <typename T>
int RowsInVector() {
  return kLanes<T>;
}

template <typename T>
void PackRows(const double* rows, int64_t stride, int64_t columns, T* out) {
  for (int64_t column = 0; column < columns; ++column, out += kStripRows<T>) {
    HWY_UNROLL(16)
    for (int row = 0; row < kLanes<T>; ++row) out[row] = rows[row * stride + column];
  }
}

template <typename T>
HWY_NOINLINE void MultiplyPanel(const T* a, const T* b, int columns, T (*out)[kStripRows<T>]) {
  constexpr hn::ScalableTag<T> kTag;
  hn::Vec<decltype(kTag)> sums[kKernelRows<T>][kVectorsInStrip];
  HWY_UNROLL(8)
  for (auto& row : sums) row[0] = row[1] = row[2] = hn::Zero(kTag);
  for (int column = 0; column < columns; ++column, a += kStripRows<T>, b += kStripRows<T>) {
    const auto b0 = hn::Load(kTag, b), b1 = hn::Load(kTag, b + kLanes<T>),
               b2 = hn::Load(kTag, b + 2 * kLanes<T>);
    HWY_UNROLL(8)
    for (int row = 0; row < kKernelRows<T>; ++row) {
      const auto value = hn::Set(kTag, a[row]);
      sums[row][0] = hn::MulAdd(value, b0, sums[row][0]);
      sums[row][1] = hn::MulAdd(value, b1, sums[row][1]);
      sums[row][2] = hn::MulAdd(value, b2, sums[row][2]);
    }
  }
  HWY_UNROLL(8)
  for (int row = 0; row < kKernelRows<T>; ++row) {
    HWY_UNROLL(3)
    for (int v = 0; v < kVectorsInStrip; ++v)
      hn::Store(sums[row][v], kTag, &out[row][v * kLanes<T>]);
  }
}

// Adds the products of row `a` with the rows from `first_b` on.
template <typename T>
HWY_INLINE void Keep(const T* HWY_RESTRICT products, int64_t a, int first_b,
                     const GramTile<T>& tile) {
  const int64_t base = a * (2 * tile.rows - a - 3) / 2 - 1 + first_b;
  double* HWY_RESTRICT pairs = tile.pairs;
  if (a < first_b && first_b + kStripRows<T> <= tile.rows) {
    for (int b = 0; b < kStripRows<T>; ++b) pairs[base + b] += products[b];
    return;
  }
  if (a >= first_b) tile.squares[a] += products[a - first_b];
  const int end = std::min(kStripRows<T>, tile.rows - first_b);
  for (int b = std::max<int>(0, a + 1 - first_b); b < end; ++b) pairs[base + b] += products[b];
}

template <typename T>
void AddProducts(const GramTile<T>& tile) {
  constexpr int kRows = kStripRows<T>;
  HWY_ALIGN T products[kKernelRows<T>][kRows];
  for (int64_t first = 0; first < tile.columns; first += kPanelColumns) {
    const int columns = std::min<int64_t>(kPanelColumns, tile.columns - first);
    const auto panel = [&](int strip) {
      return tile.packed + (strip * tile.columns + first) * kRows;
    };
    for (int b = tile.first_b; b < tile.end_b; ++b) {
      const int end = std::min(tile.rows, std::min(tile.end_a, b + 1) * kRows);
      for (int a = tile.first_a * kRows; a < end; a += kKernelRows<T>) {
        MultiplyPanel(panel(a / kRows) + a % kRows, panel(b), columns, products);
        for (int row = 0; row < std::min(kKernelRows<T>, end - a); ++row) {
          Keep(products[row], a + row, b * kRows, tile);
        }
      }
    }
  }
}

}  // namespace likeness::statistics::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::statistics {

template <typename T>
int RowsInVector() {
  HWY_EXPORT_T(Widths, RowsInVector<T>);
  return HWY_DYNAMIC_DISPATCH_T(Widths)();
}

template <typename T>
void PackRows(const double* rows, int64_t stride, int64_t columns, T* out) {
  HWY_EXPORT_T(Packers, PackRows<T>);
  HWY_DYNAMIC_DISPATCH_T(Packers)(rows, stride, columns, out);
}

template <typename T>
void AddProducts(const GramTile<T>& tile) {
  HWY_EXPORT_T(Multipliers, AddProducts<T>);
  HWY_DYNAMIC_DISPATCH_T(Multipliers)(tile);
}

template int RowsInVector<float>();
template int RowsInVector<double>();
template void PackRows(const double*, int64_t, int64_t, float*);
template void PackRows(const double*, int64_t, int64_t, double*);
template void AddProducts(const GramTile<float>&);
template void AddProducts(const GramTile<double>&);

}  // namespace likeness::statistics
#endif
