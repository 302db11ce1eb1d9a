// The safetensors format: a little-endian 64-bit length, that many bytes of JSON which place each
// tensor, and then the tensors' bytes, with no gap or overlap.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/errors/status.h"

namespace likeness::embedding {

// A file's size, and a thread-safe way to read any part of it.
struct ByteSource {
  int64_t size;
  std::function<absl::Status(int64_t offset, std::span<char> out)> read;
};

struct StoredTensor {
  std::string type;  // Such as "F32".
  std::vector<int64_t> shape;
  int64_t offset;  // From the start of the file.
  int64_t bytes;
};

using TensorIndex = std::map<std::string, StoredTensor>;

// Every tensor that it returns lies within the file.
absl::StatusOr<TensorIndex> ReadSafetensorsIndex(const ByteSource& file);

}  // namespace likeness::embedding
