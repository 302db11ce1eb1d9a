// The arithmetic of the face detector. Its maps have few channels and any size, which kernels
// compiled for one shape serve badly. A value depends on its own inputs alone, so not on how an
// image is tiled or candidates are batched. Thread-safe.
#pragma once

#include <hwy/aligned_allocator.h>

#include <cstdint>

#include "common/images/image.h"

namespace likeness::embedding {

// Float32 [map, y, x, channel], in memory that only grows.
class FeatureMaps {
 public:
  // The values become undefined.
  void Reshape(int64_t count, Size size, int64_t channels);

  int64_t count() const { return count_; }
  Size size() const { return size_; }
  int64_t channels() const { return channels_; }
  float* at(int64_t map, int64_t y = 0, int64_t x = 0) const {
    return values_.get() + ((map * size_.height + y) * size_.width + x) * channels_;
  }

 private:
  int64_t count_ = 0;
  Size size_;
  int64_t channels_ = 0;
  int64_t capacity_ = 0;
  hwy::AlignedFreeUniquePtr<float[]> values_;
};

// A convolution without padding, and then a PReLU. A dense layer is one as large as its input.
struct FilterBank {
  static constexpr int64_t kGroup = 16;

  // All zeros, with no PReLU.
  FilterBank(int64_t size, int64_t inputs, int64_t outputs);

  int64_t WeightIndex(int64_t output, int64_t y = 0, int64_t x = 0, int64_t input = 0) const {
    return (((output / kGroup * size + y) * size + x) * inputs + input) * kGroup + output % kGroup;
  }

  int64_t size;
  int64_t inputs;
  int64_t outputs;
  // Each has whole groups of outputs.
  hwy::AlignedVector<float> weights;
  hwy::AlignedVector<float> biases;
  hwy::AlignedVector<float> slopes;
};

void Convolve(const FeatureMaps& in, const FilterBank& filters, FeatureMaps& out);

// With a stride of 2. The last window may be cut short, as with PyTorch's ceil_mode.
void PoolByMaximum(const FeatureMaps& in, int64_t size, FeatureMaps& out);

// Resizes `region` of an upright image to `resized` as PyTorch's "area" mode does, by the plain
// mean of all the pixels that a new one touches. Writes the part `wanted` of that to one of the
// three-channel `maps`, which have its size, as (level - 127.5) / 128. Fill maps in their order.
void ResampleByArea(const Image& image, Window region, Size resized, Window wanted,
                    FeatureMaps& maps, int64_t map);

}  // namespace likeness::embedding
