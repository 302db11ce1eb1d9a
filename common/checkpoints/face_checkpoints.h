// The check of `models add` for the networks of the faces service, which embed nothing.
#pragma once

#include <string>
#include <vector>

#include "common/checkpoints/model_files.h"

namespace likeness {

struct FaceCheckpoint {
  std::string architecture;  // For people, such as "StyleGAN2".
  std::string finding;
  std::vector<std::string> notes;
};

// Reads every tensor of a model for which IsGenerator holds.
absl::StatusOr<FaceCheckpoint> CheckFaceCheckpoint(const v1::Model& model, Context& context);

}  // namespace likeness
