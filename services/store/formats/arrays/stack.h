#pragma once

#include <cstdint>
#include <vector>

#include "services/store/formats/arrays/tensor.h"

namespace likeness::store {

// Tensors of numbers as one of float64, [part, shape...], which reads them as it is read. Each has
// as many elements as `shape`.
Tensor Stack(std::vector<Tensor> parts, std::vector<int64_t> shape);

}  // namespace likeness::store
