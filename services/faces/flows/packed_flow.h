#pragma once

#include <array>
#include <memory>
#include <vector>

#include "common/numerics/buffer.h"
#include "services/faces/flows/kernels.h"
#include "services/faces/flows/training.h"

namespace likeness::faces {

// One flow in training on one thread, with a backward pass of its own.
//
// With small batches, a step is bound by memory. So no gradient is stored, and each weight and
// moment is written once in a step. The matrices from the condition, which may be far the largest,
// are also fetched only once: each meets the next batch as soon as it is updated.
class PackedFlow {
 public:
  // Copies the flow out of `state`, in which it has taken so many `steps`. The arguments must
  // outlive it.
  PackedFlow(const FlowShape& shape, const TrainingSet& set, const Recipe& recipe,
             const FlowState& state, int64_t flow, int64_t steps);

  void Step();
  // Copies it back.
  void Unpack() const;

 private:
  struct Coupling {
    const PackedMatrix* matrices;
    Rows first_sums;  // From the condition alone, between steps.
    Rows first;       // Rectified, and then a 1, as is the next.
    Rows second;
    Rows outputs;
    Rows first_errors;
  };

  enum class Towards { kPanels, kState };
  void Copy(Towards towards) const;
  Rows NewRows(int64_t width, int64_t step);
  Rows NewRowsWithOnes(int64_t width);

  void LoadNextBatch();
  void Forward();
  void Backward(AdamFactors factors);

  const FlowShape& shape_;
  const TrainingSet& set_;
  const Recipe& recipe_;
  const FlowState& state_;
  const int64_t flow_;
  int64_t steps_;

  std::shared_ptr<void> panels_;
  std::vector<PackedMatrix> matrices_;
  std::vector<Buffer<float>> buffers_;
  std::vector<Coupling> couplings_;
  // Coupling c keeps half c + 1, and changes half c into half c + 2. The last two are z.
  std::vector<Rows> halves_;
  std::array<Rows, 2> half_errors_;  // Of the even-numbered halves, and of the odd-numbered.
  std::array<Rows, 2> conditions_;   // Of the batches of even steps, and of odd ones.
  Rows second_sums_;
  Buffer<float> scratch_;
};

}  // namespace likeness::faces
