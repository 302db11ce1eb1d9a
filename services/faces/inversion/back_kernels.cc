#include "services/faces/inversion/back_kernels.h"

#include <vector>

#include "common/checkpoints/stylegan_layout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/faces/inversion/back_kernels.cc"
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
HWY_INLINE void AddTo(float* sum, Vector value) { hn::StoreU(Load(sum) + value, d, sum); }

void EndBackwards(const LayerEnd& shared, const BackRun& pixels, float* sums) {
  const LayerEnd end = shared;  // Stores cannot change a copy.
  const BackRun run = pixels;
  const int64_t channels = end.channels;
  for (int64_t x = 0; x < run.count; ++x) {
    const Vector noise = hn::Set(d, run.noise[x]);
    for (int64_t c = 0; c < channels; c += kLanes) {
      const int64_t at = x * channels + c;
      const Vector value = Load(run.activations + at) * Load(end.over_next_style + c);
      Vector by_value = hn::Zero(d);
      if (run.by_next_input != nullptr) {
        by_value = Load(run.by_next_input + at) * Load(end.next_style + c);
        AddTo(sums + kByNextStyle * channels + c, Load(run.by_next_input + at) * value);
      }
      if (run.by_image != nullptr) {
        const float* const pixel = run.by_image + 3 * x;
        const Vector by_styled = hn::Set(d, pixel[0]) * Load(end.colours + c) +
                                 hn::Set(d, pixel[1]) * Load(end.colours + channels + c) +
                                 hn::Set(d, pixel[2]) * Load(end.colours + 2 * channels + c);
        by_value = hn::MulAdd(by_styled, Load(end.colour_style + c), by_value);
        AddTo(sums + kByColourStyle * channels + c, by_styled * value);
      }
      const Vector by_argument =
          hn::IfThenElse(value > hn::Zero(d), by_value, by_value * hn::Set(d, kLeak));
      // A leaky ReLU is its argument times its slope, so the argument need not have been kept.
      AddTo(sums + kByLogGain * channels + c,
            by_value * value - by_argument * (noise + Load(end.bias + c)));
      hn::StoreU(by_argument * Load(end.gain + c), d, run.activations + at);
    }
  }
}

// By [1, 3, 3, 1] / 4.
void Blend(const float* first, const float* second, const float* third, const float* fourth,
           int64_t count, float* out) {
  const Vector near = hn::Set(d, 0.75f), far = hn::Set(d, 0.25f);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector outer = far * (Load(first + i) + Load(fourth + i));
    hn::StoreU(hn::MulAdd(near, Load(second + i) + Load(third + i), outer), d, out + i);
  }
}

}  // namespace
}  // namespace likeness::faces::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::faces {

HWY_EXPORT(EndBackwards);
HWY_EXPORT(Blend);

void BackThroughEnd(const LayerEnd& end, const BackRun& run, float* sums) {
  HWY_DYNAMIC_DISPATCH(EndBackwards)(end, run, sums);
}

void BackThroughBlur(const float* blurred, int64_t side, int64_t channels, float* sharp) {
  const int64_t values = side * channels;
  const std::vector<float> zeros(values);
  const auto row = [&](int64_t y) {
    return y >= 0 && y < side ? blurred + y * values : zeros.data();
  };
  std::vector<float> line(values + 4 * channels);  // With two pixels of zeros at each end.
  const auto pixel = [&](int64_t x) { return &line[x * channels]; };
  const auto blend = HWY_DYNAMIC_POINTER(Blend);
  for (int64_t y = 0; y <= side; ++y, sharp += values + channels) {
    blend(row(y - 2), row(y - 1), row(y), row(y + 1), values, pixel(2));
    blend(pixel(0), pixel(1), pixel(2), pixel(3), values + channels, sharp);
  }
}

}  // namespace likeness::faces
#endif
