#include "services/faces/mapper/ridge.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/logspace.h>

#include <algorithm>
#include <cmath>

#include "services/faces/mapper/algebra.h"

namespace likeness::faces {
namespace {

// Penalties run in thirds of a decade, in units of a component's mean sum of squares. After them
// comes the infinite one.
constexpr int kLeastPower = -3;
constexpr int kGreatestPower = 5;
constexpr int kFinitePenalties = 3 * (kGreatestPower - kLeastPower) + 1;
// In log likelihood. A direction is regressed only if the features gain this much, which by chance
// they seldom do.
constexpr double kLeastEvidence = 2;
constexpr int64_t kFolds = 10;
constexpr int kRaises[] = {2, 4, 6, 9, kFinitePenalties};

}  // namespace

Ridge::Ridge(const at::Tensor& scores) : scores_(scores) {
  squares_ = ColumnSquares(scores).unsqueeze(1);
  scale_ =
      at::logspace(kLeastPower, kGreatestPower + 1 / 3.0, kFinitePenalties + 1, 10, at::kDouble)
          .mul(squares_.mean());
  scale_[kFinitePenalties].fill_(INFINITY);
  kept_ = squares_.div(squares_.add(scale_));
  const at::Tensor leverage =
      scores.square().mm(kept_.div(squares_).to(at::kFloat)).add(1.0 / scores.size(0));
  inflation_ = leverage.neg().add(1).clamp_min(1e-6).reciprocal();
}

absl::StatusOr<Ridge> Ridge::Of(const at::Tensor& scores, std::span<const int> groups,
                                Context& context) {
  Ridge ridge(scores);
  const int64_t identities = groups.back() + 1;
  if (identities == 1 || identities == std::ssize(groups)) return ridge;
  const int64_t folds = std::min(identities, kFolds);
  const auto start = [&](int64_t fold) {
    return std::ranges::lower_bound(groups, fold * identities / folds) - groups.begin();
  };
  ridge.folds_.resize(folds);
  RETURN_IF_ERROR(ForEachBlock(folds, 1, context, [&](int64_t fold, int64_t) -> absl::Status {
    ASSIGN_OR_RETURN(ridge.folds_[fold], ridge.FoldOf(start(fold), start(fold + 1), context));
    return absl::OkStatus();
  }));
  return ridge;
}

bool Ridge::ArePenalties(const at::Tensor& places) {
  return places.clamp(0, kFinitePenalties).equal(places);
}

absl::StatusOr<Ridge::Fold> Ridge::FoldOf(int64_t first, int64_t end, Context& context) const {
  const at::Tensor others =
      at::cat({scores_.slice(0, 0, first), scores_.slice(0, end)}).to(at::kDouble);
  const at::Tensor mean = others.mean(0);
  ASSIGN_OR_RETURN(const PrincipalAxes principal, PrincipalAxesOf(others.sub_(mean), context));
  return Fold{first, scores_.slice(0, first, end).sub(mean).mm(principal.axes).to(at::kFloat),
              principal.squares.unsqueeze(1).add(scale_).reciprocal().to(at::kFloat)};
}

at::Tensor Ridge::LikeliestPenalties(const at::Tensor& squared_products,
                                     const at::Tensor& totals) const {
  const at::Tensor explained = kept_.div(squares_).t().mm(squared_products.to(at::kDouble));
  const at::Tensor left = explained.neg().add(totals).maximum(totals.mul(1e-6)).add(1e-30);
  const at::Tensor evidence =
      kept_.neg().log1p().sum(0).unsqueeze(1).sub(left.log(), scores_.size(0) - 1).div(2);
  evidence[kFinitePenalties].add_(kLeastEvidence);
  return evidence.argmax(0);
}

at::Tensor Ridge::Slopes(const at::Tensor& products, const at::Tensor& penalties) const {
  return kept_.div(squares_).to(at::kFloat).index_select(1, penalties).mul(products).contiguous();
}

absl::Status Ridge::LeaveOut(const at::Tensor& residuals, const at::Tensor& penalties,
                             Context& context) const {
  if (folds_.empty()) residuals.mul_(inflation_.index_select(1, penalties));
  // By Woodbury's identity. The intercept, which has no penalty, adds the sum.
  for (const Fold& fold : folds_) {
    RETURN_IF_ERROR(context.KeepGoing());
    const at::Tensor own = residuals.narrow(0, fold.first, fold.scores.size(0));
    const at::Tensor pull = fold.scores.t().mm(own).mul_(fold.precision.index_select(1, penalties));
    own.add_(own.sum(0).div(scores_.size(0) - own.size(0))).add_(fold.scores.mm(pull));
  }
  return absl::OkStatus();
}

absl::StatusOr<at::Tensor> Ridge::LeftOutResiduals(const at::Tensor& targets,
                                                   const at::Tensor& products,
                                                   const at::Tensor& penalties,
                                                   Context& context) const {
  ASSIGN_OR_RETURN(const at::Tensor residuals,
                   SharedProduct(scores_, Slopes(products, penalties), context));
  RETURN_IF_ERROR(LeaveOut(residuals.neg_().add_(targets), penalties, context));
  return residuals;
}

absl::StatusOr<Ridge::Choice> Ridge::Choose(Penalty penalty, const at::Tensor& targets,
                                            const at::Tensor& products, Context& context) const {
  const auto pooled = [&](const at::Tensor& squares) {
    return penalty == Penalty::kForAll ? squares.sum(-1, /*keepdim=*/true) : squares;
  };
  const at::Tensor likeliest =
      LikeliestPenalties(pooled(products.square()), pooled(ColumnSquares(targets)));
  const auto raised = [&](int raise) -> absl::StatusOr<Choice> {
    const at::Tensor penalties = likeliest.add(raise).clamp_max(kFinitePenalties);
    ASSIGN_OR_RETURN(const at::Tensor residuals,
                     LeftOutResiduals(targets, products, penalties, context));
    return Choice{penalties, pooled(ColumnSquares(residuals))};
  };
  ASSIGN_OR_RETURN(Choice best, raised(0));
  if (folds_.empty()) return best;
  for (const int raise : kRaises) {
    ASSIGN_OR_RETURN(const Choice other, raised(raise));
    const at::Tensor better = other.squares.lt(best.squares);
    best = {other.penalties.where(better, best.penalties), other.squares.minimum(best.squares)};
  }
  return best;
}

}  // namespace likeness::faces
