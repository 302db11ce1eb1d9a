// The e4e encoder (Tov et al. 2021): an IR-SE backbone, a pyramid of its last three stages, and a
// small network for each row of W+. Thread-safe.
#pragma once

#include <memory>
#include <vector>

#include "common/checkpoints/e4e_layout.h"
#include "common/ops/ops.h"
#include "services/faces/inversion/backbone.h"
#include "services/faces/inversion/halving.h"

namespace likeness::faces {

class Encoder {
 public:
  // For the process's device. The last one stays loaded. In a rehearsal it may lack its weights.
  static absl::StatusOr<std::shared_ptr<const Encoder>> Load(const v1::Model& model,
                                                             Context& context);

  const EncoderLayout& layout() const { return layout_; }
  // The memory that its weights take, and that each call of Encode does.
  double weight_bytes() const;
  double working_bytes() const;

  // From an image [y, x, channel] of kEncoderImageSide and -1 to 1 to its latent [row, unit], both
  // on the CPU. It runs on the calling thread.
  at::Tensor Encode(const at::Tensor& image, Workspace& workspace) const;

 private:
  struct Head {
    std::vector<Halving> halvings;
    OwnedOp linear;
  };

  absl::Status Build(Weights& weights, Context& context);

  EncoderLayout layout_;
  Stem stem_;
  std::vector<ResidualUnit> backbone_;
  std::map<int64_t, OwnedOp> laterals_;  // By the side of their map.
  std::vector<Head> heads_;
  at::Tensor mean_;
};

}  // namespace likeness::faces
