// The architectures of weights that come without a configuration, as torchvision's do.
#pragma once

#include <string_view>

#include "common/checkpoints/config.h"
#include "common/checkpoints/tensor_index.h"

namespace likeness::embedding {

// What stands in for their config.json, in timm's form. Takes a Model's `architecture`.
absl::StatusOr<Config> PresetConfig(std::string_view architecture);

// Fails if the tensors' names show a maker whose preprocessing is not that of the architecture.
absl::Status CheckMaker(std::string_view architecture, const TensorIndex& tensors);

}  // namespace likeness::embedding
