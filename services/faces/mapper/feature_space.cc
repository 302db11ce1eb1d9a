#include "services/faces/mapper/feature_space.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "services/faces/mapper/algebra.h"

namespace likeness::faces {
namespace {

constexpr int64_t kBlockFloats = 1 << 20;
// Of the greatest variance. Less is what rounding leaves of a direction that the faces lack.
constexpr double kLeastVariance = 1e-9;
constexpr double kStrangeDeviations = 3;

// The faces in a block.
int64_t BlockOf(const at::Tensor& features) {
  return std::clamp<int64_t>(kBlockFloats / features.size(1), 1, 256);
}

at::Tensor Standardised(const FeatureSpace& space, const at::Tensor& features) {
  return features.sub(space.mean).mul_(space.gain).clamp_(-kMostDeviations, kMostDeviations);
}

// Sets the mean and the gain, and gives the standardised features.
absl::StatusOr<at::Tensor> Standardise(const at::Tensor& features, FeatureSpace& space,
                                       Context& context) {
  space.mean = features.new_empty({features.size(1)});
  space.gain = features.new_empty({features.size(1)});
  const at::Tensor standardised = features.new_empty(features.sizes());
  RETURN_IF_ERROR(ForEachBlock(features.size(1), 64, context, [&](int64_t first, int64_t count) {
    const at::Tensor units = features.narrow(1, first, count);
    const at::Tensor mean = units.mean(0, /*keepdim=*/false, at::kDouble);
    const at::Tensor deviations = units.sub(mean).abs_();
    const at::Tensor most = deviations.amax(0);
    const at::Tensor scale =
        deviations.square().mean(0).sqrt().maximum(most.div(kMostDeviations / 2));
    const at::Tensor constant = most.le(mean.abs().mul(1e-6).clamp_min(1e-30));
    const FeatureSpace part{space.mean.narrow(0, first, count), space.gain.narrow(0, first, count)};
    part.mean.copy_(mean);
    part.gain.copy_(scale.reciprocal().masked_fill(constant, 0));
    standardised.narrow(1, first, count).copy_(Standardised(part, units));
    return absl::OkStatus();
  }));
  return standardised;
}

// Leaves out the axes along which the rows do not vary.
absl::StatusOr<PrincipalAxes> SpannedAxes(const at::Tensor& rows, Context& context) {
  ASSIGN_OR_RETURN(const PrincipalAxes all, PrincipalAxesOf(rows.to(at::kDouble), context));
  const int64_t rank = all.squares.gt(all.squares[0].mul(kLeastVariance)).sum().item<int64_t>();
  if (rank == 0) {
    return AtField("features", BadInput("The features are the same for nearly every face."));
  }
  return PrincipalAxes{all.squares.narrow(0, 0, rank), all.axes.narrow(1, 0, rank)};
}

absl::StatusOr<at::Tensor> Orthonormal(const at::Tensor& columns, Context& context) {
  ASSIGN_OR_RETURN(const PrincipalAxes own, SpannedAxes(columns, context));
  return SharedProduct(columns, own.axes.div(own.squares.sqrt()).to(at::kFloat), context);
}

// Orthonormal columns that hold the leading axes: the span of some faces, improved by a step of
// subspace iteration if those are not all. A full decomposition would take cubic time.
absl::StatusOr<at::Tensor> LeadingSubspace(const at::Tensor& rows, Context& context) {
  const int64_t faces = rows.size(0);
  const int64_t sampled = std::min(faces, kMostComponents);
  const at::Tensor sample = rows.slice(0, 0, faces, faces / sampled).narrow(0, 0, sampled);
  ASSIGN_OR_RETURN(const at::Tensor span, Orthonormal(sample.t(), context));
  if (sampled == faces) return span;
  ASSIGN_OR_RETURN(const at::Tensor scores, SharedProduct(rows, span, context));
  ASSIGN_OR_RETURN(const at::Tensor stretched, SharedProduct(rows.t(), scores, context));
  return Orthonormal(stretched, context);
}

}  // namespace

absl::StatusOr<FeatureSpace> FitFeatureSpace(const at::Tensor& features, int64_t components,
                                             Context& context) {
  FeatureSpace space;
  ASSIGN_OR_RETURN(at::Tensor rows, Standardise(features, space, context));
  at::Tensor subspace;
  if (features.size(1) > kMostComponents) {
    ASSIGN_OR_RETURN(subspace, LeadingSubspace(rows, context));
    ASSIGN_OR_RETURN(rows, SharedProduct(rows, subspace, context));
  }
  ASSIGN_OR_RETURN(const PrincipalAxes principal, SpannedAxes(rows, context));
  // Rounding the mean of features with a large offset can leave a trace of one more.
  const int64_t kept = std::min(principal.squares.size(0), features.size(0) - 1);
  const int64_t seen = components > 0 ? std::min(components, kept) : kept;
  const double variance = principal.squares.narrow(0, 0, seen).mean().item<double>() / rows.size(0);
  space.axes =
      principal.axes.narrow(1, 0, kept).div(std::sqrt(variance)).to(at::kFloat).contiguous();
  if (subspace.defined()) {
    ASSIGN_OR_RETURN(space.axes, SharedProduct(subspace, space.axes, context));
  }
  return space;
}

absl::StatusOr<Conditions> ConditionsOf(const FeatureSpace& space, const at::Tensor& features,
                                        int64_t components, Context& context) {
  const int64_t faces = features.size(0);
  const at::Tensor scores = features.new_empty({faces, space.axes.size(1)});
  const at::Tensor seen =
      components > 0 ? scores.narrow(1, 0, components) : features.new_empty(features.sizes());
  RETURN_IF_ERROR(
      ForEachBlock(faces, BlockOf(features), context, [&](int64_t first, int64_t count) {
        const at::Tensor standardised = Standardised(space, features.narrow(0, first, count));
        scores.narrow(0, first, count).copy_(standardised.mm(space.axes));
        if (components == 0) seen.narrow(0, first, count).copy_(standardised);
        return absl::OkStatus();
      }));
  return Conditions{scores, seen};
}

absl::StatusOr<int64_t> CountStrangers(const FeatureSpace& space, const at::Tensor& features,
                                       Context& context) {
  const double most =
      kStrangeDeviations * kStrangeDeviations * space.gain.gt(0).sum().item<double>();
  std::atomic<int64_t> strangers = 0;
  RETURN_IF_ERROR(
      ForEachBlock(features.size(0), BlockOf(features), context, [&](int64_t first, int64_t count) {
        const at::Tensor standardised = Standardised(space, features.narrow(0, first, count));
        strangers += standardised.square().sum(1).gt(most).sum().item<int64_t>();
        return absl::OkStatus();
      }));
  return strangers.load();
}

}  // namespace likeness::faces
