// The safetensors format: a little-endian 64-bit length, that many bytes of JSON which place each
// tensor, and then the tensors' bytes, with no gap or overlap.
#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>
#include <string_view>

#include "common/checkpoints/tensor_index.h"

namespace likeness {

bool StartsLikeSafetensors(std::string_view start);

// For a file that starts like one.
absl::StatusOr<TensorIndex> ReadSafetensorsIndex(const ByteSource& file);

// Stores the tensors as float32, one at a time. They may lie on any device, in any layout.
absl::StatusOr<v1::File> WriteSafetensors(std::string_view path,
                                          const std::map<std::string, at::Tensor>& tensors,
                                          Context& context);

}  // namespace likeness
