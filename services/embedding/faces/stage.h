// The three networks of MTCNN, with facenet-pytorch's names for their files and tensors.
#pragma once

#include <vector>

#include "common/checkpoints/model_files.h"
#include "services/embedding/faces/kernels.h"

namespace likeness::embedding {

// One of them. Thread-safe.
class Stage {
 public:
  // The channels of its output: the logits of "no face" and "face"; how far to move a box's left,
  // top, right and bottom; and, in the last stage, the landmarks' five x and five y within the box.
  static constexpr int kLogits = 0;
  static constexpr int kShifts = 2;
  static constexpr int kLandmarks = 6;

  // P-Net, R-Net and O-Net.
  static absl::StatusOr<std::vector<Stage>> LoadAll(const ModelFiles& files);

  // The side of the square of pixels that gives one output.
  int64_t side() const { return side_; }
  // Replaces `maps`, of RGB, with the output.
  void Run(FeatureMaps& maps, FeatureMaps& spare) const;

  struct Step {
    FilterBank filters;
    int64_t pool;  // 0 for none.
  };

 private:
  int64_t side_ = 0;
  std::vector<Step> steps_;
};

}  // namespace likeness::embedding
