// Where a model's tensors lie in its files, whatever their format.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/checkpoints/model_files.h"

namespace likeness {

inline constexpr size_t kMostDimensions = 16;

struct StoredTensor {
  std::string type;  // In the words of safetensors, such as "F32".
  std::vector<int64_t> shape;
  // From its first value to the end of its last. They lie within the file.
  int64_t offset;
  int64_t bytes;
  // In values, and within those bytes. None if the values follow one another, row by row.
  std::vector<int64_t> strides;
  std::string file;
};

using TensorIndex = std::map<std::string, StoredTensor>;

// The name of the file that holds a model's weights, or that lists their shards.
absl::StatusOr<std::string> FindWeightsFile(const ModelFiles& files);

// The tensors of such a file, by the names that they had outside any wrapper for training.
absl::StatusOr<TensorIndex> ReadTensorIndex(const ModelFiles& files, const std::string& name);

}  // namespace likeness
