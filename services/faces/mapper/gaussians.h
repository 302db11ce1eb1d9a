// Each flow's first layer: the conditional Gaussian of a ridge regression.
//
// It takes a row w of a latent, given the features' scores c, to the point
// ((w - mean) basis - c slopes) / deviation. The basis is orthonormal: the principal directions of
// what the features leave unexplained, from the widest down.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <span>

#include "common/compute/context.h"
#include "common/errors/status.h"

namespace likeness::faces {

struct Gaussians {
  // Latents are [face, unit], and points [face, direction].
  at::Tensor Whiten(int64_t flow, const at::Tensor& latents, const at::Tensor& scores) const;
  at::Tensor Colour(int64_t flow, const at::Tensor& points, const at::Tensor& scores) const;

  at::Tensor mean;       // [flow, unit]
  at::Tensor basis;      // [flow, unit, direction]
  at::Tensor slopes;     // [flow, component, direction]
  at::Tensor deviation;  // [flow, direction], with the jitter.
};

struct GaussianFit {
  Gaussians gaussians;
  at::Tensor penalties;     // [flow, direction]: places on a fixed scale.
  at::Tensor jitter;        // [1]: its standard deviation, in the latents' unit.
  double jitter_share;      // Of the latents' root-mean-square deviation.
  int64_t wide_directions;  // The most that, in any flow, vary more than the jitter.
};

// From the training faces' latents, [face, flow, unit], and their scores and groups, as Ridge takes
// them. Each direction has its own penalty, and the variance of its left-out residuals.
absl::StatusOr<GaussianFit> FitGaussians(const at::Tensor& latents, const at::Tensor& scores,
                                         std::span<const int> groups,
                                         std::optional<double> jitter_share, Context& context);

// The points, [flow, face, direction], of the training faces, whose groups are given, and then of
// any others. A training face's is its left-out residual, so that it is like a new face's.
absl::StatusOr<at::Tensor> WhitenPairs(const Gaussians& gaussians, const at::Tensor& penalties,
                                       const at::Tensor& latents, const at::Tensor& scores,
                                       std::span<const int> groups, Context& context);

// The log density of points [..., face, direction] under standard normals, in the unit of latents
// whose `deviation` [..., direction] they were divided by. It is the mean over a jitter of this
// size. Doubles, [..., face].
at::Tensor GaussianLogDensity(const at::Tensor& points, const at::Tensor& deviation, double jitter);

// The same for each of the faces after the training ones, under Gaussians that know no features.
absl::StatusOr<at::Tensor> UnconditionalLogDensity(const at::Tensor& latents, int64_t training,
                                                   double jitter, Context& context);

}  // namespace likeness::faces
