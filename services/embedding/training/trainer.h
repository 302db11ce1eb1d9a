#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/data/array.h"
#include "services/embedding/training/adam.h"
#include "services/embedding/training/examples.h"
#include "services/embedding/training/pass.h"
#include "services/embedding/training/plan.h"

namespace likeness::embedding {

struct Recipe {
  int64_t batch_size;
  double learning_rate;
  double weight_decay;
  double dropout;
  int64_t seed;
};

// How some images were classified.
struct Score {
  double loss = 0;  // The mean cross-entropy.
  double accuracy = 0;
  int64_t images = 0;
  std::vector<int64_t> predictions;
};

// Lowers the cross-entropy of the training images.
//
// A batch is cut into parts, which run side by side, each on one thread. The cuts and the order in
// which the parts' gradients are summed do not depend on the threads, and so neither do the
// weights.
class Trainer {
 public:
  // The memory that training will hold.
  static double Bytes(const Plan& plan, const Recipe& recipe, const Examples& examples,
                      int threads);

  // Takes an [image, unit] for each of the plan's given layers. All must outlive it.
  Trainer(Learner& learner, const Plan& plan, const Recipe& recipe, const Examples& examples,
          Stimuli& images, std::span<const v1::Array> given, Context& context);

  // Epochs count from 1. An image's score is from just before its step, with dropout.
  absl::StatusOr<Score> Train(int64_t epoch);
  // There must be validation images.
  absl::StatusOr<Score> Validate();

  Adam& adam() { return adam_; }

 private:
  struct Part {
    std::span<const int> images;
    double total_loss = 0;
    std::vector<int64_t> predictions;
    std::vector<Gradient> gradients;
  };
  struct Step {
    int64_t epoch;
    int64_t batch_size;
  };

  // Runs the images in parts of `size`, and adds them to the score. With a step, finds gradients.
  absl::StatusOr<std::vector<Part>> RunParts(std::span<const int> images, int64_t size,
                                             std::optional<Step> step, Score& score);
  absl::Status Run(Part& part, std::optional<Step> step);
  absl::StatusOr<Given> ReadGiven(std::span<const int> images) const;
  Masks MasksFor(std::span<const int> images, int64_t epoch) const;
  std::vector<Gradient> Differentiate(const at::Tensor& loss, const Tape& tape) const;
  // From sums to means.
  Score Finish(Score score, std::span<const int> images) const;

  Learner& learner_;
  const Plan& plan_;
  const Recipe recipe_;
  const Examples& examples_;
  Stimuli& images_;
  std::vector<ArrayReader> given_;
  Context& context_;
  Adam adam_;
};

}  // namespace likeness::embedding
