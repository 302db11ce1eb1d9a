// How well a mapper in training does. Likelihoods are those of jittered latents, in nats for a
// whole face.
#pragma once

#include "services/faces/mapper/checkpoint.h"
#include "services/faces/mapper/correspondence.h"

namespace likeness::faces {

// The pairs as the flows get them.
struct WhitenedPairs {
  static absl::StatusOr<WhitenedPairs> Of(const Pairs& pairs, const Checkpoint& checkpoint,
                                          Context& context);

  // The directions that the flows act on, of the points of the faces from `first` on, each with the
  // same jitter at every call.
  at::Tensor Jittered(const at::Tensor& some_points, int64_t first) const;

  Conditions conditions;
  at::Tensor points;  // [flow, face, direction]
  TrainingSet set;
  ItemRange checked[2];  // The faces that a check looks at, by CheckedFaces.
};

// A row of Checkpoint::gains, for its last weights.
absl::StatusOr<at::Tensor> MeasureGains(const WhitenedPairs& pairs, const Checkpoint& checkpoint,
                                        Context& context);

// What the gains add to: the mean log-likelihood of the checked faces at step 0.
double StartingLikelihood(const WhitenedPairs& pairs, const Checkpoint& checkpoint,
                          CheckedFaces faces);

// A way to predict the held-out latents.
struct Prediction {
  double log_likelihood;
  double gain;  // Over no features.
  double gain_error;
  double variance_explained;  // At z = 0, about the training faces' mean.
};

struct Assessment {
  bool informative() const { return p < kCorrespondenceLevel; }

  Prediction mapper;
  Prediction ridge;
  Prediction mismatched;  // The mapper, given another face's features.
  Prediction unconditional;
  double p;        // That the features predict their own latents no better than another identity's.
  int64_t groups;  // The independent ones: identities or, without them, faces.
};

// For pairs of which some are held out.
absl::StatusOr<Assessment> Assess(const Pairs& pairs, const WhitenedPairs& whitened,
                                  const Checkpoint& checkpoint, Context& context);

}  // namespace likeness::faces
