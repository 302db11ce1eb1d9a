#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include "common/compute/random.h"
#include "common/compute/sharding.h"

namespace likeness::faces {

// Those rows of an endless matrix of standard normal numbers, each from a stream of its own.
inline at::Tensor DrawNormal(int64_t seed, RandomPurpose purpose, ItemRange rows, int64_t columns) {
  const at::Tensor drawn = at::empty({rows.size(), columns}, at::kFloat);
  float* next = drawn.data_ptr<float>();
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    RandomStream stream(seed, purpose, row);
    for (int64_t i = 0; i < columns; ++i) *next++ = static_cast<float>(stream.Normal());
  }
  return drawn;
}

}  // namespace likeness::faces
