#include "services/faces/mapper/gaussians.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "services/faces/mapper/algebra.h"
#include "services/faces/mapper/ridge.h"

namespace likeness::faces {
namespace {

constexpr double kLeastJitterShare = 0.1;
constexpr int64_t kBlockFaces = 1024;

// Fills in one flow's basis, slopes and penalties, and gives its residual variances. A first
// regression, with one penalty, finds the basis.
absl::StatusOr<at::Tensor> FitFlow(const Ridge& ridge, const at::Tensor& centred,
                                   const at::Tensor& scores, int64_t flow, const GaussianFit& fit,
                                   Context& context) {
  ASSIGN_OR_RETURN(const at::Tensor products, SharedProduct(scores.t(), centred, context));
  ASSIGN_OR_RETURN(const Ridge::Choice common,
                   ridge.Choose(Ridge::Penalty::kForAll, centred, products, context));
  ASSIGN_OR_RETURN(const at::Tensor residuals,
                   ridge.LeftOutResiduals(centred, products, common.penalties, context));
  ASSIGN_OR_RETURN(const PrincipalAxes unexplained, PrincipalAxesOf(residuals, context));
  const at::Tensor basis = unexplained.axes.to(at::kFloat);

  ASSIGN_OR_RETURN(const at::Tensor turned, SharedProduct(centred, basis, context));
  const at::Tensor turned_products = products.mm(basis);
  ASSIGN_OR_RETURN(const Ridge::Choice choice,
                   ridge.Choose(Ridge::Penalty::kForEachColumn, turned, turned_products, context));
  fit.gaussians.basis[flow].copy_(basis);
  fit.gaussians.slopes[flow].copy_(ridge.Slopes(turned_products, choice.penalties));
  fit.penalties[flow].copy_(choice.penalties);
  return choice.squares.div(scores.size(0));
}

// Few identities miss some of the variance, which new ones then have in directions that seemed to
// have none. That share is about the effective number of directions over that of the identities.
double UsualJitterShare(const at::Tensor& variances, int64_t identities) {
  const at::Tensor effective = variances.sum(1).square().div(variances.square().sum(1).add(1e-30));
  const at::Tensor missed = effective.div(identities).clamp_max(1).mul(variances.mean(1));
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
                                         std::span<const int> groups,
                                         std::optional<double> jitter_share, Context& context) {
  const int64_t flows = latents.size(1), units = latents.size(2);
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
  ASSIGN_OR_RETURN(const Ridge ridge, Ridge::Of(scores, groups, context));
  RETURN_IF_ERROR(ForEachBlock(flows, 1, context, [&](int64_t flow, int64_t) -> absl::Status {
    const at::Tensor centred = latents.select(1, flow).sub(gaussians.mean[flow]).div_(scale);
    ASSIGN_OR_RETURN(const at::Tensor own, FitFlow(ridge, centred, scores, flow, fit, context));
    variances[flow].copy_(own);
    context.Advance();
    return absl::OkStatus();
  }));
  fit.jitter_share = jitter_share.value_or(UsualJitterShare(variances, groups.back() + 1));
  const double floor = fit.jitter_share * fit.jitter_share;
  fit.jitter = latents.new_full({1}, scale * fit.jitter_share);
  fit.wide_directions = variances.gt(floor).sum(1).max().item<int64_t>();
  gaussians.slopes.mul_(scale);
  gaussians.deviation = variances.add(floor).sqrt().mul(scale).to(at::kFloat);
  return fit;
}

absl::StatusOr<at::Tensor> WhitenPairs(const Gaussians& gaussians, const at::Tensor& penalties,
                                       const at::Tensor& latents, const at::Tensor& scores,
                                       std::span<const int> groups, Context& context) {
  const int64_t faces = latents.size(0), flows = latents.size(1), training = std::ssize(groups);
  ASSIGN_OR_RETURN(const Ridge ridge, Ridge::Of(scores.narrow(0, 0, training), groups, context));
  const at::Tensor points = latents.new_empty({flows, faces, latents.size(2)});
  RETURN_IF_ERROR(ForEachBlock(flows, 1, context, [&](int64_t flow, int64_t) -> absl::Status {
    RETURN_IF_ERROR(ForEachBlock(faces, kBlockFaces, context, [&](int64_t first, int64_t count) {
      points[flow]
          .narrow(0, first, count)
          .copy_(gaussians.Whiten(flow, latents.select(1, flow).narrow(0, first, count),
                                  scores.narrow(0, first, count)));
      return absl::OkStatus();
    }));
    return ridge.LeaveOut(points[flow].narrow(0, 0, training), penalties[flow].to(at::kLong),
                          context);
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
