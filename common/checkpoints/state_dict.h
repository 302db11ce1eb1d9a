// A network's tensors, among all that torch.save pickled.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/checkpoints/pickle.h"
#include "common/checkpoints/pickle_globals.h"

namespace likeness {

// A tensor as a view of a storage, which is a run of values outside the pickle. Nothing in it has
// been checked against that storage.
struct TensorView {
  std::string storage;  // Its key.
  const ValueType* type;
  int64_t start;  // In values, as the strides are.
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

using PickledTensors = std::map<std::string, const Pickled*>;

// The tensor that a value is or, as a parameter, wraps. Or null.
const Pickled* AsTensor(const Pickled& value);

// The tensors of the one state dict that `root` is or holds, by name.
absl::StatusOr<PickledTensors> FindStateDict(const Pickled& root);

// For one of those. In the tar form it is a reference, and not a view.
absl::StatusOr<TensorView> ViewOf(const Pickled& tensor);

// A key, which Python may have as a number, as text.
std::string KeyOf(const Pickled& key);

}  // namespace likeness
