#include "services/faces/generator/kernels.h"

#include <vector>

#include "common/checkpoints/stylegan_layout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/faces/generator/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace likeness::faces::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<float, 16> d;
using Vector = hn::Vec<decltype(d)>;
constexpr int64_t kLanes = hn::MaxLanes(d);

HWY_INLINE Vector Load(const float* from) { return hn::LoadU(d, from); }

HWY_INLINE Vector Activated(Vector sum, Vector noise, const Ending& ending, int64_t c) {
  const Vector value = hn::MulAdd(sum, Load(ending.gain + c), Load(ending.bias + c) + noise);
  return hn::Max(value, value * hn::Set(d, kLeak));
}

void EndRun(const float* sums, const Ending& shared, const PixelRun& run) {
  const Ending ending = shared;  // Stores cannot change a copy.
  const int64_t channels = ending.channels;
  for (int64_t x = 0; x < run.count; ++x) {
    const Vector noise = hn::Set(d, run.noise[x]);
    Vector red = hn::Zero(d), green = red, blue = red;
    for (int64_t c = 0; c < channels; c += kLanes) {
      const Vector value = Activated(Load(sums + x * channels + c), noise, ending, c);
      red = hn::MulAdd(value, Load(ending.colours + c), red);
      green = hn::MulAdd(value, Load(ending.colours + channels + c), green);
      blue = hn::MulAdd(value, Load(ending.colours + 2 * channels + c), blue);
      if (ending.next_style == nullptr) continue;
      hn::StoreU(value * Load(ending.next_style + c), d, run.activations + x * channels + c);
    }
    run.image[3 * x] += hn::ReduceSum(d, red);
    run.image[3 * x + 1] += hn::ReduceSum(d, green);
    run.image[3 * x + 2] += hn::ReduceSum(d, blue);
  }
}

struct Pair {
  Vector even, odd;
};

// Each argument is a pixel's first tap, and the others lie `step` apart. Tap t of pixel i lands on
// place 2i + t, and the places are then blurred by [1, 3, 3, 1] / 4.
HWY_INLINE Pair Spread(const float* before, const float* own, const float* after, int64_t step) {
  const Vector places[] = {Load(before + step), Load(before + 2 * step) + Load(own),
                           Load(own + step), Load(own + 2 * step) + Load(after),
                           Load(after + step)};
  const Vector near = hn::Set(d, 0.75f), far = hn::Set(d, 0.25f);
  return {hn::MulAdd(near, places[1] + places[2], far * (places[0] + places[3])),
          hn::MulAdd(near, places[2] + places[3], far * (places[1] + places[4]))};
}

void Across(const float* products, int64_t width, int64_t channels, float* spread) {
  const std::vector<float> zeros(9 * channels);
  for (int64_t x = 0; x < width; ++x) {
    const float* const own = products + x * 9 * channels;
    const float* const before = x > 0 ? own - 9 * channels : zeros.data();
    const float* const after = x + 1 < width ? own + 9 * channels : zeros.data();
    for (int64_t tap = 0; tap < 3; ++tap) {
      float* const out = spread + (tap * width + x) * 2 * channels;
      for (int64_t c = 0; c < channels; c += kLanes) {
        const int64_t at = tap * 3 * channels + c;
        const Pair pair = Spread(before + at, own + at, after + at, channels);
        hn::StoreU(pair.even, d, out + c);
        hn::StoreU(pair.odd, d, out + channels + c);
      }
    }
  }
}

void Down(const SpreadRows& rows, const Ending& shared, const PixelRun& run) {
  const Ending ending = shared;
  const auto [above, own, below] = rows;
  float* const out = run.activations;
  const int64_t row = run.count * ending.channels;
  for (int64_t x = 0; x < run.count; ++x) {
    const Vector upper = hn::Set(d, run.noise[x]), lower = hn::Set(d, run.noise[run.count + x]);
    for (int64_t c = 0; c < ending.channels; c += kLanes) {
      const int64_t at = x * ending.channels + c;
      const Pair pair = Spread(above + at, own + at, below + at, row);
      const Vector style = Load(ending.next_style + c);
      hn::StoreU(Activated(pair.even, upper, ending, c) * style, d, out + at);
      hn::StoreU(Activated(pair.odd, lower, ending, c) * style, d, out + row + at);
    }
  }
}

bool Quantise(const float* values, int64_t count, uint8_t* bytes) {
  const hn::Rebind<uint8_t, decltype(d)> narrow;
  const Vector half = hn::Set(d, 127.5f);
  bool finite = true;
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector value = Load(values + i);
    finite &= hn::AllTrue(d, hn::IsFinite(value));
    const Vector level = hn::Clamp(hn::MulAdd(value, half, half), hn::Zero(d), half + half);
    hn::StoreU(hn::DemoteTo(narrow, hn::NearestInt(level)), narrow, bytes + i);
  }
  return finite;
}

}  // namespace
}  // namespace likeness::faces::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::faces {

HWY_EXPORT(EndRun);
HWY_EXPORT(Across);
HWY_EXPORT(Down);
HWY_EXPORT(Quantise);

void EndPixels(const float* sums, const Ending& ending, const PixelRun& run) {
  HWY_DYNAMIC_DISPATCH(EndRun)(sums, ending, run);
}

void SpreadAcross(const float* products, int64_t width, int64_t channels, float* spread) {
  HWY_DYNAMIC_DISPATCH(Across)(products, width, channels, spread);
}

void SpreadDownAndEnd(const SpreadRows& rows, const Ending& ending, const PixelRun& run) {
  HWY_DYNAMIC_DISPATCH(Down)(rows, ending, run);
}

void DoubleImageRow(const float* image, int64_t side, int64_t y, const float* bias, float* row) {
  const int64_t other = y / 2 + (y % 2 == 1 ? 1 : -1), values = 3 * side;
  const bool inside = other >= 0 && other < side;
  const float* const near = image + y / 2 * values;
  const float* const far = inside ? image + other * values : near;
  const float share = inside ? 0.25f : 0;
  std::vector<float> blend(values + 6);  // With a pixel of zeros at each end.
  for (int64_t i = 0; i < values; ++i) blend[i + 3] = 0.75f * near[i] + share * far[i];
  for (int64_t i = 0; i < values; i += 3) {
    for (int64_t c = 0; c < 3; ++c) {
      const float own = 0.75f * blend[i + c + 3] + bias[c];
      row[2 * i + c] = own + 0.25f * blend[i + c];
      row[2 * i + c + 3] = own + 0.25f * blend[i + c + 6];
    }
  }
}

bool ToBytes(const float* values, int64_t count, uint8_t* bytes) {
  return HWY_DYNAMIC_DISPATCH(Quantise)(values, count, bytes);
}

}  // namespace likeness::faces
#endif
