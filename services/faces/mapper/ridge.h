// Ridge regression of many columns on the same scores. Each column has its own penalty, which is a
// place on a fixed scale. The last place is the infinite penalty.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"

namespace likeness::faces {

// Thread-safe. Targets are [face, column], and centred.
class Ridge {
 public:
  // `scores` is [face, component], with centred and orthogonal columns. `groups` counts up the
  // faces' identities from 0.
  static absl::StatusOr<Ridge> Of(const at::Tensor& scores, std::span<const int> groups,
                                  Context& context);

  // Whether all these numbers lie on the scale.
  static bool ArePenalties(const at::Tensor& places);

  // [component, column], from the targets' products with the scores.
  at::Tensor Slopes(const at::Tensor& products, const at::Tensor& penalties) const;

  // Turns residuals, in place, into those that a regression without the face would have left. If
  // any identity has several faces, it is one without a tenth of the identities.
  absl::Status LeaveOut(const at::Tensor& residuals, const at::Tensor& penalties,
                        Context& context) const;
  absl::StatusOr<at::Tensor> LeftOutResiduals(const at::Tensor& targets, const at::Tensor& products,
                                              const at::Tensor& penalties, Context& context) const;

  struct Choice {
    at::Tensor penalties;
    at::Tensor squares;  // Of the left-out residuals, in doubles.
  };
  // Those of greatest marginal likelihood. That takes faces to be independent, and would let a
  // regression learn each identity by heart. So with identities, they are raised as far as lowers
  // the left-out residuals.
  enum class Penalty { kForEachColumn, kForAll };
  absl::StatusOr<Choice> Choose(Penalty penalty, const at::Tensor& targets,
                                const at::Tensor& products, Context& context) const;

 private:
  // Some faces, in the principal axes of all the others.
  struct Fold {
    int64_t first;
    at::Tensor scores;     // [face, axis]
    at::Tensor precision;  // [axis, penalty]: 1 / (the others' squares + the penalty).
  };

  explicit Ridge(const at::Tensor& scores);
  // From the squares of each column's products with the scores, and its own sum of squares.
  at::Tensor LikeliestPenalties(const at::Tensor& squared_products, const at::Tensor& totals) const;
  absl::StatusOr<Fold> FoldOf(int64_t first, int64_t end, Context& context) const;

  at::Tensor scores_;
  at::Tensor scale_;      // [penalty]
  at::Tensor squares_;    // [component, 1]
  at::Tensor kept_;       // [component, penalty]: the share of a least-squares slope.
  at::Tensor inflation_;  // [face, penalty]: 1 / (1 - leverage).
  std::vector<Fold> folds_;
};

}  // namespace likeness::faces
