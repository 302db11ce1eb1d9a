// A lab's own network: an ONNX file, whose outputs are the layers.
#pragma once

#include "common/checkpoints/model_files.h"
#include "services/embedding/networks/load.h"

namespace likeness::embedding {

// Whether the model says so, or has no other weights.
bool IsOnnx(const v1::Model& model);

absl::StatusOr<std::unique_ptr<Network>> LoadOnnx(const ModelFiles& files,
                                                  const LoadOptions& options, Context& context);

}  // namespace likeness::embedding
