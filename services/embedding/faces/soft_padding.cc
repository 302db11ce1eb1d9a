#include "services/embedding/faces/soft_padding.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <span>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/embedding/faces/soft_padding.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace likeness::embedding::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Reads and writes up to kSlack values past `length`.
void SumLines(std::span<const float* const> lines, std::span<const float> weights, int64_t length,
              float* out) {
  const hn::CappedTag<float, 16> d;
  const int64_t lanes = hn::Lanes(d);
  for (int64_t x = 0; x < length; x += 4 * lanes) {
    hn::Vec<decltype(d)> sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for (size_t i = 0; i < lines.size(); ++i) {
      HWY_UNROLL(4)
      for (int v = 0; v < 4; ++v) {
        const auto values = hn::LoadU(d, lines[i] + x + v * lanes);
        sums[v] = hn::MulAdd(hn::Set(d, weights[i]), values, sums[v]);
      }
    }
    for (int v = 0; v < 4; ++v) hn::StoreU(sums[v], d, out + x + v * lanes);
  }
}

}  // namespace
}  // namespace likeness::embedding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::embedding {
namespace {

HWY_EXPORT(SumLines);
constexpr int64_t kSlack = 64;

// Cut off at four deviations, as SciPy's is.
std::vector<float> Gaussian(double deviation) {
  const int64_t radius = std::lround(4 * deviation);
  std::vector<float> weights;
  for (int64_t i = -radius; i <= radius; ++i) {
    weights.push_back(std::exp(-0.5 * std::pow(i / deviation, 2)));
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (float& weight : weights) weight /= total;
  return weights;
}

int64_t Wrapped(int64_t index, int64_t period) { return (index % period + period) % period; }

// One axis of the padded image.
struct Axis {
  Axis(int64_t length, int64_t before, int64_t after, int64_t radius)
      : padded(before + length + after) {
    for (int64_t i = -radius; i < padded + radius; ++i) {
      // The blur's mirror repeats the last pixel, and the padding's does not.
      const int64_t outer = Wrapped(i, 2 * padded), period = std::max<int64_t>(2 * length - 2, 1);
      const int64_t inner = Wrapped(std::min(outer, 2 * padded - 1 - outer) - before, period);
      sources.push_back(std::min(inner, period - inner));
    }
    for (int64_t i = 0; i < padded; ++i) {
      outness.push_back(1 - std::min(1.0 * i / before, (padded - 1.0 - i) / after));
    }
  }

  int64_t padded;
  std::vector<int64_t> sources;  // The image's pixel at each place, from `radius` before the first.
  std::vector<float> outness;    // 0 at the image's edge, and 1 at the padding's.
};

// The padded image as [y, x, channel], before it is faded.
absl::StatusOr<std::vector<float>> Blurred(const Image& image, const Axis& across, const Axis& down,
                                           std::span<const float> weights, Context& context) {
  const int64_t taps = std::ssize(weights), radius = taps / 2, line = 3 * image.size().width;
  std::vector<float> sharp(3 * image.size().area() + kSlack);
  std::copy_n(image.row(0), 3 * image.size().area(), sharp.begin());
  std::vector<float> blurred_down(line + kSlack), mirrored(3 * across.sources.size() + kSlack);
  std::vector<const float*> rows(taps), shifts(taps);
  for (int64_t i = 0; i < taps; ++i) shifts[i] = &mirrored[3 * i];

  std::vector<float> padded(3 * across.padded * down.padded + kSlack);
  for (int64_t y = 0; y < down.padded; ++y) {
    RETURN_IF_ERROR(context.KeepGoing());
    for (int64_t i = 0; i < taps; ++i) rows[i] = &sharp[down.sources[y + i] * line];
    HWY_DYNAMIC_DISPATCH(SumLines)(rows, weights, line, blurred_down.data());
    for (size_t x = 0; x < across.sources.size(); ++x) {
      std::copy_n(&blurred_down[3 * across.sources[x]], 3, &mirrored[3 * x]);
    }
    float* out = &padded[3 * across.padded * y];
    HWY_DYNAMIC_DISPATCH(SumLines)(shifts, weights, 3 * across.padded, out);
    for (int64_t x = 0; x < across.padded; ++x) {
      const float outness = std::max(across.outness[x], down.outness[y]);
      const float share = std::clamp(3 * outness + 1, 0.0f, 1.0f);
      const float* const pixel = rows[radius] + 3 * across.sources[x + radius];
      for (int c = 0; c < 3; ++c, ++out) *out = pixel[c] + (*out - pixel[c]) * share;
    }
  }
  return padded;
}

std::array<float, 3> MedianColour(const float* pixels, int64_t count) {
  std::array<float, 3> median;
  std::vector<float> values(count);
  for (int c = 0; c < 3; ++c) {
    for (int64_t i = 0; i < count; ++i) values[i] = pixels[3 * i + c];
    const auto middle = values.begin() + count / 2;
    std::ranges::nth_element(values, middle);
    median[c] = count % 2 ? *middle : (*middle + *std::max_element(values.begin(), middle)) / 2;
  }
  return median;
}

}  // namespace

absl::StatusOr<Image> PadSoftly(const Image& image, const Margins& margins, double deviation,
                                Context& context) {
  const std::vector<float> weights = Gaussian(deviation);
  const Axis across(image.size().width, margins[0], margins[2], std::ssize(weights) / 2);
  const Axis down(image.size().height, margins[1], margins[3], std::ssize(weights) / 2);
  const Size size = {across.padded, down.padded};
  const int64_t needed = 12 * size.area() + std::max(12 * image.size().area(), 4 * size.area());
  RETURN_IF_ERROR(context.RequireMemory(needed, "Padding it"));
  static std::mutex one_large_image;
  std::unique_lock lock(one_large_image, std::defer_lock);
  if (needed > context.memory_budget() / (4 * context.threads())) lock.lock();

  ASSIGN_OR_RETURN(const std::vector<float> padded, Blurred(image, across, down, weights, context));
  const std::array<float, 3> median = MedianColour(padded.data(), size.area());
  Image faded(size);
  const float* in = padded.data();
  uint8_t* out = faded.row(0);
  for (const float of_row : down.outness) {
    for (const float of_column : across.outness) {
      const float share = std::max({of_row, of_column, 0.0f});
      for (int c = 0; c < 3; ++c, ++in) *out++ = std::lrint(*in + (median[c] - *in) * share);
    }
  }
  return faded;
}

}  // namespace likeness::embedding
#endif
