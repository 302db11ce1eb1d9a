#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include "common/ops/workspace.h"

namespace likeness {

// Not yet filled. It is on huge pages, since faults on small ones take longer than reading a file.
inline at::Tensor FreshTensor(at::IntArrayRef shape, at::ScalarType type = at::kFloat) {
  const auto buffer = AllocateBuffer(c10::multiply_integers(shape) * c10::elementSize(type));
  return at::from_blob(buffer.get(), shape, [buffer](void*) {}, type);
}

}  // namespace likeness
