#include "common/images/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/images/resize.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef LIKENESS_RESIZE_TYPES_
#define LIKENESS_RESIZE_TYPES_
namespace likeness {
namespace {

constexpr int kFractionBits = 22;
constexpr int kHalf = 1 << (kFractionBits - 1);
constexpr int kMostLanes = 16;

// The source pixels that make one resized pixel, along one axis.
struct Taps {
  int64_t first;
  int64_t count;
  std::vector<int32_t> weights;
};

// From `begin` up to `end` along one axis.
struct Range {
  int64_t begin;
  int64_t end;
};

}  // namespace
}  // namespace likeness
#endif

HWY_BEFORE_NAMESPACE();
namespace likeness::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Sums = hn::CappedTag<int32_t, kMostLanes>;
using Bytes = hn::Rebind<uint8_t, Sums>;

HWY_INLINE auto LoadWidened(const uint8_t* bytes) {
  return hn::PromoteTo(Sums(), hn::LoadU(Bytes(), bytes));
}

// The weighted sum of lines of `length` bytes that lie `stride` apart.
HWY_INLINE void Convolve(const Taps& taps, const uint8_t* lines, int64_t stride, int64_t length,
                         uint8_t* out) {
  const Sums d;
  const uint8_t* const first = lines + taps.first * stride;
  for (int64_t x = 0; x < length; x += hn::Lanes(d)) {
    auto sum = hn::Set(d, kHalf);
    for (int64_t i = 0; i < taps.count; ++i) {
      sum = hn::MulAdd(hn::Set(d, taps.weights[i]), LoadWidened(first + i * stride + x), sum);
    }
    hn::StoreU(hn::DemoteTo(Bytes(), hn::ShiftRight<kFractionBits>(sum)), Bytes(), out + x);
  }
}

// Four rows go together: the pixels of a column, with a spare byte each, fill the lanes.
Image ResizeRows(const Image& in, const std::vector<Taps>& columns, Range rows) {
  constexpr int kPixelBytes = 4;
  constexpr int kRows = kMostLanes / kPixelBytes;
  Image out({std::ssize(columns), rows.end - rows.begin});
  const int64_t in_width = in.size().width;
  const int64_t out_width = out.size().width;
  std::vector<uint8_t> buffer(kMostLanes * (in_width + out_width));
  uint8_t* const before = buffer.data();
  uint8_t* const after = before + kMostLanes * in_width;
  for (int64_t top = rows.begin; top < rows.end; top += kRows) {
    const int64_t count = std::min<int64_t>(kRows, rows.end - top);
    const uint8_t* from[kRows];
    for (int row = 0; row < kRows; ++row) from[row] = in.row(top + (row < count ? row : 0));
    for (int64_t x = 0; x < in_width; ++x) {
      HWY_UNROLL(4)
      for (int row = 0; row < kRows; ++row) {
        std::memcpy(before + x * kMostLanes + row * kPixelBytes, from[row] + 3 * x, kPixelBytes);
      }
    }
    for (int64_t x = 0; x < out_width; ++x) {
      Convolve(columns[x], before, kMostLanes, kMostLanes, after + x * kMostLanes);
    }
    // Each spare byte is overwritten by the next pixel.
    for (int row = 0; row < count; ++row) {
      uint8_t* const to = out.row(top - rows.begin + row);
      for (int64_t x = 0; x < out_width; ++x) {
        std::memcpy(to + 3 * x, after + x * kMostLanes + row * kPixelBytes, kPixelBytes);
      }
    }
  }
  return out;
}

Image ResizeColumns(const Image& in, const std::vector<Taps>& rows, Range columns) {
  Image out({columns.end - columns.begin, std::ssize(rows)});
  for (int64_t y = 0; y < std::ssize(rows); ++y) {
    Convolve(rows[y], in.row(0) + 3 * columns.begin, 3 * in.size().width, 3 * out.size().width,
             out.row(y));
  }
  return out;
}

}  // namespace
}  // namespace likeness::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness {
namespace {

HWY_EXPORT(ResizeRows);
HWY_EXPORT(ResizeColumns);

double Triangle(double x) { return x < 1 ? 1 - x : 0; }

// Keys (1981), with a = -1/2.
double Cubic(double x) {
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

double Sinc(double x) {
  return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
}
double Lanczos(double x) { return x < 3 ? Sinc(x) * Sinc(x / 3) : 0; }

constexpr Filter kFilters[] = {
    {"bicubic", 3, 2, Cubic}, {"bilinear", 2, 1, Triangle}, {"lanczos", 1, 3, Lanczos}};

// The taps for the `wanted` pixels of an axis. If it is stored mirrored, they point at the stored
// pixels, so the result comes out the right way round.
std::vector<Taps> PlanAxis(int64_t source, int64_t resized, Range wanted, bool mirrored,
                           const Filter& filter) {
  const double scale = static_cast<double>(source) / resized;
  const double stretch = std::max(scale, 1.0);
  const double radius = filter.radius * stretch;
  std::vector<Taps> plan;
  std::vector<double> weights;
  for (int64_t pixel = wanted.begin; pixel < wanted.end; ++pixel) {
    const double centre = (pixel + 0.5) * scale;
    const int64_t first = std::max<int64_t>(std::floor(centre - radius + 0.5), 0);
    const int64_t end = std::min<int64_t>(std::floor(centre + radius + 0.5), source);
    weights.clear();
    for (int64_t i = first; i < end; ++i) {
      weights.push_back(filter.weight(std::abs((i - centre + 0.5) * (1 / stretch))));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    if (mirrored) std::ranges::reverse(weights);
    Taps& taps = plan.emplace_back(mirrored ? source - end : first, end - first);
    taps.weights.resize(taps.count);
    std::ranges::transform(weights, taps.weights.begin(), [&](double weight) {
      return std::lround(weight / total * (1 << kFractionBits));
    });
  }
  return plan;
}

// The source pixels that the plan reads, from the first of which it now counts.
Range Rebase(std::vector<Taps>& plan) {
  Range used{plan[0].first, 0};
  for (const Taps& taps : plan) {
    used = {std::min(used.begin, taps.first), std::max(used.end, taps.first + taps.count)};
  }
  for (Taps& taps : plan) taps.first -= used.begin;
  return used;
}

}  // namespace

std::span<const Filter> Filters() { return kFilters; }
const Filter& Bicubic() { return kFilters[0]; }
const Filter& Bilinear() { return kFilters[1]; }

Image Resize(const Image& image, Size resized, Window window, const Filter& filter,
             bool height_first) {
  const auto [mirror_x, mirror_y, swap_axes] = image.orientation();
  if (swap_axes) {
    resized = {resized.height, resized.width};
    window = {window.top, window.left, {window.size.height, window.size.width}};
  }
  auto columns = PlanAxis(image.size().width, resized.width,
                          {window.left, window.left + window.size.width}, mirror_x, filter);
  auto rows = PlanAxis(image.size().height, resized.height,
                       {window.top, window.top + window.size.height}, mirror_y, filter);
  const auto resize_rows = HWY_DYNAMIC_POINTER(ResizeRows);
  const auto resize_columns = HWY_DYNAMIC_POINTER(ResizeColumns);
  const Range all_columns{0, window.size.width};
  const Range all_rows{0, window.size.height};
  Image result = swap_axes == height_first
                     ? resize_columns(resize_rows(image, columns, Rebase(rows)), rows, all_columns)
                     : resize_rows(resize_columns(image, rows, Rebase(columns)), columns, all_rows);
  result.set_orientation({.swap_axes = swap_axes});
  return Upright(std::move(result));
}

}  // namespace likeness
#endif
