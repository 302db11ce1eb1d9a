#include "services/faces/mapper/gaussians.h"

#include <ATen/ops/logspace.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "services/faces/mapper/algebra.h"

namespace likeness::faces {
namespace {

constexpr double kLeastJitterShare = 0.1;
// Penalties run in thirds of a decade, in units of a component's mean sum of squares. After them
// comes the infinite one.
constexpr int kLeastPower = -3;
constexpr int kGreatestPower = 5;
constexpr int kFinitePenalties = 3 * (kGreatestPower - kLeastPower) + 1;
// In log likelihood. A direction is regressed only if the features gain this much, which by chance
// they do about once in fifty times.
constexpr double kLeastEvidence = 2;
constexpr int64_t kBlockFaces = 1024;

// Ridge regression on orthogonal scores, at every penalty.
class Ridge {
 public:
  explicit Ridge(const at::Tensor& scores) : faces_(scores.size(0)) {
    const at::Tensor powers = scores.square();
    squares_ = powers.sum(0, /*keepdim=*/false, at::kDouble).unsqueeze(1);
    const at::Tensor penalties =
        at::logspace(kLeastPower, kGreatestPower + 1 / 3.0, kFinitePenalties + 1, 10, at::kDouble)
            .mul(squares_.mean());
    penalties[kFinitePenalties].fill_(INFINITY);
    kept_ = squares_.div(squares_.add(penalties));
    const at::Tensor leverage = powers.mm(kept_.div(squares_).to(at::kFloat)).add(1.0 / faces_);
    inflation_ = leverage.neg().add(1).clamp_min(1e-6).reciprocal();
  }

  // For each column, from the squares of its products with the scores and its own sum of squares.
  at::Tensor BestPenalties(const at::Tensor& squared_products, const at::Tensor& totals) const {
    const at::Tensor explained = kept_.div(squares_).t().mm(squared_products.to(at::kDouble));
    const at::Tensor left = explained.neg().add(totals).maximum(totals.mul(1e-6)).add(1e-30);
    const at::Tensor evidence =
        kept_.neg().log1p().sum(0).unsqueeze(1).sub(left.log(), faces_ - 1).div(2);
    evidence[kFinitePenalties].add_(kLeastEvidence);
    return evidence.argmax(0);
  }

  at::Tensor Slopes(const at::Tensor& products, const at::Tensor& penalties) const {
    return kept_.div(squares_).to(at::kFloat).index_select(1, penalties).mul(products).contiguous();
  }

  // What turns residuals into leave-one-out ones: 1 / (1 - leverage).
  at::Tensor Inflation(const at::Tensor& penalties) const {
    return inflation_.index_select(1, penalties);
  }

 private:
  const int64_t faces_;
  at::Tensor squares_;    // [component, 1]
  at::Tensor kept_;       // [component, penalty]: the share of a least-squares slope.
  at::Tensor inflation_;  // [face, penalty]
};

at::Tensor ColumnSquares(const at::Tensor& rows) {
  return rows.square().sum(0, /*keepdim=*/false, at::kDouble);
}

absl::StatusOr<at::Tensor> LeftOutResiduals(const Ridge& ridge, const at::Tensor& targets,
                                            const at::Tensor& scores, const at::Tensor& slopes,
                                            const at::Tensor& penalties, Context& context) {
  ASSIGN_OR_RETURN(const at::Tensor fitted, SharedProduct(scores, slopes, context));
  return fitted.neg_().add_(targets).mul_(ridge.Inflation(penalties));
}

// Fills in one flow's basis, slopes and penalties, and gives its residual variances. A first
// regression, with one penalty, finds the basis.
absl::StatusOr<at::Tensor> FitFlow(const Ridge& ridge, const at::Tensor& centred,
                                   const at::Tensor& scores, int64_t flow, const GaussianFit& fit,
                                   Context& context) {
  ASSIGN_OR_RETURN(const at::Tensor products, SharedProduct(scores.t(), centred, context));
  const at::Tensor common =
      ridge.BestPenalties(products.square().sum(1, /*keepdim=*/true), ColumnSquares(centred).sum());
  ASSIGN_OR_RETURN(
      at::Tensor residuals,
      LeftOutResiduals(ridge, centred, scores, ridge.Slopes(products, common), common, context));
  ASSIGN_OR_RETURN(const PrincipalAxes unexplained, PrincipalAxesOf(residuals, context));
  const at::Tensor basis = unexplained.axes.to(at::kFloat);

  ASSIGN_OR_RETURN(const at::Tensor turned, SharedProduct(centred, basis, context));
  const at::Tensor turned_products = products.mm(basis);
  const at::Tensor penalties = ridge.BestPenalties(turned_products.square(), ColumnSquares(turned));
  const at::Tensor slopes = ridge.Slopes(turned_products, penalties);
  ASSIGN_OR_RETURN(residuals, LeftOutResiduals(ridge, turned, scores, slopes, penalties, context));
  fit.gaussians.basis[flow].copy_(basis);
  fit.gaussians.slopes[flow].copy_(slopes);
  fit.penalties[flow].copy_(penalties);
  return ColumnSquares(residuals).div(scores.size(0));
}

// Few faces miss some of the variance, which new faces then have in directions that seemed to have
// none. That share is about the effective number of directions over the number of faces.
double UsualJitterShare(const at::Tensor& variances, int64_t faces) {
  const at::Tensor effective = variances.sum(1).square().div(variances.square().sum(1).add(1e-30));
  const at::Tensor missed = effective.div(faces).clamp_max(1).mul(variances.mean(1));
  return std::max(kLeastJitterShare,
                  std::round(100 * std::sqrt(missed.mean().item<double>())) / 100);
}

}  // namespace

at::Tensor Gaussians::Whiten(int64_t flow, const at::Tensor& latents,
                             const at::Tensor& scores) const {
  return latents.sub(mean[flow])
      .mm(basis[flow])
      .sub_(scores.mm(slopes[flow]))
      .div_(deviation[flow]);
}

at::Tensor Gaussians::Colour(int64_t flow, const at::Tensor& points,
                             const at::Tensor& scores) const {
  return points.mul(deviation[flow])
      .addmm(scores, slopes[flow])
      .mm(basis[flow].t())
      .add_(mean[flow]);
}

absl::StatusOr<GaussianFit> FitGaussians(const at::Tensor& latents, const at::Tensor& scores,
                                         std::optional<double> jitter_share, Context& context) {
  const int64_t faces = latents.size(0), flows = latents.size(1), units = latents.size(2);
  GaussianFit fit{
      .gaussians = {latents.new_empty({flows, units}), latents.new_empty({flows, units, units}),
                    latents.new_empty({flows, scores.size(1), units})},
      .penalties = latents.new_empty({flows, units})};
  Gaussians& gaussians = fit.gaussians;
  const at::Tensor variances = latents.new_empty({flows, units}, at::kDouble);
  RETURN_IF_ERROR(ForEachBlock(flows, 1, context, [&](int64_t flow, int64_t) {
    const at::Tensor row = latents.select(1, flow).to(at::kDouble);
    const at::Tensor mean = row.mean(0);
    gaussians.mean[flow].copy_(mean);
    variances[flow].copy_(row.sub_(mean).square_().mean(0));
    return absl::OkStatus();
  }));
  const double scale = std::sqrt(variances.mean().item<double>());
  if (scale <= std::max(1e-30, 1e-7 * gaussians.mean.abs().mean().item<double>())) {
    return AtField("latents", BadInput("The latents are the same for every face."));
  }

  context.BeginStage("Fitting the ridge regression", flows);
  const Ridge ridge(scores);
  RETURN_IF_ERROR(ForEachBlock(flows, 1, context, [&](int64_t flow, int64_t) -> absl::Status {
    const at::Tensor centred = latents.select(1, flow).sub(gaussians.mean[flow]).div_(scale);
    ASSIGN_OR_RETURN(const at::Tensor own, FitFlow(ridge, centred, scores, flow, fit, context));
    variances[flow].copy_(own);
    context.Advance();
    return absl::OkStatus();
  }));
  fit.jitter_share = jitter_share.value_or(UsualJitterShare(variances, faces));
  const double floor = fit.jitter_share * fit.jitter_share;
  fit.jitter = latents.new_full({1}, scale * fit.jitter_share);
  fit.wide_directions = variances.gt(floor).sum(1).max().item<int64_t>();
  gaussians.slopes.mul_(scale);
  gaussians.deviation = variances.add(floor).sqrt().mul(scale).to(at::kFloat);
  return fit;
}

absl::StatusOr<at::Tensor> WhitenPairs(const Gaussians& gaussians, const at::Tensor& penalties,
                                       const at::Tensor& latents, const at::Tensor& scores,
                                       int64_t training, Context& context) {
  const int64_t faces = latents.size(0), flows = latents.size(1);
  const Ridge ridge(scores.narrow(0, 0, training));
  const at::Tensor points = latents.new_empty({flows, faces, latents.size(2)});
  RETURN_IF_ERROR(ForEachBlock(flows, 1, context, [&](int64_t flow, int64_t) -> absl::Status {
    RETURN_IF_ERROR(ForEachBlock(faces, kBlockFaces, context, [&](int64_t first, int64_t count) {
      points[flow]
          .narrow(0, first, count)
          .copy_(gaussians.Whiten(flow, latents.select(1, flow).narrow(0, first, count),
                                  scores.narrow(0, first, count)));
      return absl::OkStatus();
    }));
    points[flow].narrow(0, 0, training).mul_(ridge.Inflation(penalties[flow].to(at::kLong)));
    return absl::OkStatus();
  }));
  return points;
}

at::Tensor GaussianLogDensity(const at::Tensor& points, const at::Tensor& deviation,
                              double jitter) {
  const at::Tensor wide = deviation.to(at::kDouble);
  const at::Tensor of_each = wide.log()
                                 .add(wide.reciprocal().mul(jitter).square(), 0.5)
                                 .add(std::log(2 * std::numbers::pi) / 2);
  return points.square()
      .sum(-1, /*keepdim=*/false, at::kDouble)
      .div(-2)
      .sub(of_each.sum(-1, /*keepdim=*/true));
}

absl::StatusOr<at::Tensor> UnconditionalLogDensity(const at::Tensor& latents, int64_t training,
                                                   double jitter, Context& context) {
  const int64_t flows = latents.size(1), others = latents.size(0) - training;
  const at::Tensor densities = latents.new_empty({flows, others}, at::kDouble);
  RETURN_IF_ERROR(ForEachBlock(flows, 1, context, [&](int64_t flow, int64_t) -> absl::Status {
    const at::Tensor row = latents.select(1, flow);
    const at::Tensor mean = row.narrow(0, 0, training).mean(0, /*keepdim=*/false, at::kDouble);
    const at::Tensor centred = row.sub(mean.to(at::kFloat)).div_(jitter);
    ASSIGN_OR_RETURN(const PrincipalAxes principal,
                     PrincipalAxesOf(centred.narrow(0, 0, training), context));
    const at::Tensor deviation = principal.squares.div(training).add(1).sqrt();
    const at::Tensor points =
        centred.narrow(0, training, others).mm(principal.axes.div(deviation).to(at::kFloat));
    densities[flow].copy_(GaussianLogDensity(points, deviation.mul(jitter), jitter));
    return absl::OkStatus();
  }));
  return densities.sum(0);
}

}  // namespace likeness::faces
