#include "services/faces/mapper/assessment.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "common/compute/random.h"
#include "services/faces/mapper/algebra.h"

namespace likeness::faces {
namespace {

constexpr int64_t kCheckedTrainingFaces = 128;
constexpr int64_t kCheckedHeldOutFaces = 1024;
constexpr int kMostTestedGroups = 1024;

struct Estimate {
  double mean;
  double error;
};

// The standard error allows for faces of one group being alike. Groups count up.
Estimate MeanOverGroups(const at::Tensor& values, std::span<const int> groups) {
  const double mean = values.mean().item<double>();
  std::vector<double> sums(groups.back() - groups.front() + 1);
  const auto value = values.accessor<double, 1>();
  for (size_t face = 0; face < groups.size(); ++face) {
    sums[groups[face] - groups.front()] += value[face] - mean;
  }
  double squares = 0;
  for (const double sum : sums) squares += sum * sum;
  return {mean, std::sqrt(squares * sums.size() / (sums.size() - 1)) / groups.size()};
}

at::Tensor GaussianLikelihood(const at::Tensor& points, const Checkpoint& checkpoint) {
  return GaussianLogDensity(points, checkpoint.mapper.gaussians.deviation,
                            checkpoint.jitter.item<double>())
      .sum(0);
}

double SquaredError(const at::Tensor& latents, const at::Tensor& predicted) {
  double sum = 0;
  for (int64_t face = 0; face < latents.size(0); ++face) {
    sum += latents[face].sub(predicted[face]).to(at::kDouble).square().sum().item<double>();
  }
  return sum;
}

absl::StatusOr<at::Tensor> CentralLatents(const Mapper& mapper, const Conditions& conditions,
                                          Context& context) {
  const at::Tensor& mean = mapper.gaussians.mean;
  return mapper.Decode(
      mean.new_zeros({}).expand({conditions.scores.size(0), mean.size(0), mean.size(1)}),
      conditions, context);
}

// The held-out faces chose the mapper's weights and when its training ended, and with many flows
// that alone would pass for a prediction. So the test takes the ridge regression, and weights on
// which they had no bearing.
absl::StatusOr<double> TestFeatures(const Pairs& pairs, const WhitenedPairs& whitened,
                                    const Checkpoint& checkpoint, Context& context) {
  const std::span<const int> groups = std::span(pairs.groups).subspan(pairs.training);
  const int64_t faces =
      std::ranges::lower_bound(groups, groups.front() + kMostTestedGroups) - groups.begin();
  const Conditions conditions = whitened.conditions.Faces(pairs.training, faces);
  Mapper tested = checkpoint.mapper;
  if (!KeepsLast(tested.record.options())) tested.weights = checkpoint.unchosen;
  ASSIGN_OR_RETURN(const at::Tensor by_flows, CentralLatents(tested, conditions, context));
  const at::Tensor by_ridge = by_flows.new_zeros(by_flows.sizes());
  RETURN_IF_ERROR(ForEachBlock(by_ridge.size(1), 1, context, [&](int64_t flow, int64_t) {
    const at::Tensor row = by_ridge.select(1, flow);
    row.copy_(tested.gaussians.Colour(flow, row, conditions.scores));
    return absl::OkStatus();
  }));
  const at::Tensor predictions[] = {by_ridge.flatten(1), by_flows.flatten(1)};
  return CorrespondenceP(predictions, pairs.latents.narrow(0, pairs.training, faces).flatten(1),
                         groups.first(faces), tested.record.options().seed(), context);
}

}  // namespace

absl::StatusOr<WhitenedPairs> WhitenedPairs::Of(const Pairs& pairs, const Checkpoint& checkpoint,
                                                Context& context) {
  context.BeginStage("Whitening the latents", 0);
  const Mapper& mapper = checkpoint.mapper;
  const int64_t directions = mapper.record.options().directions();
  ASSIGN_OR_RETURN(const Conditions conditions, mapper.Condition(pairs.features, context));
  ASSIGN_OR_RETURN(const at::Tensor points,
                   WhitenPairs(mapper.gaussians, checkpoint.penalties, pairs.latents,
                               conditions.scores, pairs.training_groups(), context));
  const at::Tensor pool = at::tensor(DrawJitterPool(mapper.record.options().seed(), directions));
  return WhitenedPairs{
      conditions,
      points,
      {.points = points.narrow(1, 0, pairs.training).narrow(2, 0, directions),
       .conditions = conditions.seen.narrow(0, 0, pairs.training),
       .jitter_scale = checkpoint.jitter.div(mapper.gaussians.deviation.narrow(1, 0, directions)),
       .jitter_pool = pool},
      {{0, std::min(pairs.training, kCheckedTrainingFaces)},
       {pairs.training, pairs.training + std::min(pairs.held_out(), kCheckedHeldOutFaces)}}};
}

at::Tensor WhitenedPairs::Jittered(const at::Tensor& some_points, int64_t first) const {
  std::vector<int64_t> starts;
  for (int64_t face = first; face < first + some_points.size(1); ++face) {
    starts.push_back(RandomStream(0, RandomPurpose::kFlowJitter, 1 + face).Below(kJitterStarts));
  }
  return set.WithJitter(some_points.narrow(2, 0, set.points.size(2)), starts);
}

absl::StatusOr<at::Tensor> MeasureGains(const WhitenedPairs& pairs, const Checkpoint& checkpoint,
                                        Context& context) {
  const at::Tensor gains = pairs.points.new_zeros({2, pairs.points.size(0)});
  for (const CheckedFaces which : {kTrainingFaces, kHeldOutFaces}) {
    const ItemRange faces = pairs.checked[which];
    if (faces.size() == 0) continue;
    ASSIGN_OR_RETURN(
        const Flowed flowed,
        RunFlows(checkpoint.state.weights,
                 pairs.Jittered(pairs.points.narrow(1, faces.begin, faces.size()), faces.begin),
                 pairs.conditions.Faces(faces.begin, faces.size()).seen, context));
    gains[which].copy_(flowed.gain.mean(1));
  }
  return gains;
}

double StartingLikelihood(const WhitenedPairs& pairs, const Checkpoint& checkpoint,
                          CheckedFaces faces) {
  const ItemRange range = pairs.checked[faces];
  return GaussianLikelihood(pairs.points.narrow(1, range.begin, range.size()), checkpoint)
      .mean()
      .item<double>();
}

absl::StatusOr<Assessment> Assess(const Pairs& pairs, const WhitenedPairs& whitened,
                                  const Checkpoint& checkpoint, Context& context) {
  context.BeginStage("Assessing the mapper", 0);
  const Mapper& mapper = checkpoint.mapper;
  const int64_t first = pairs.training, faces = pairs.held_out();
  const at::Tensor latents = pairs.latents.narrow(0, first, faces);
  const std::span<const int> groups = std::span(pairs.groups).subspan(first);
  ASSIGN_OR_RETURN(
      const at::Tensor unconditional,
      UnconditionalLogDensity(pairs.latents, first, checkpoint.jitter.item<double>(), context));
  const double total = SquaredError(latents, mapper.gaussians.mean.expand_as(latents));
  const auto summarise = [&](const at::Tensor& likelihood, double squared_error) {
    const Estimate gain = MeanOverGroups(likelihood.sub(unconditional), groups);
    return Prediction{likelihood.mean().item<double>(), gain.mean, gain.error,
                      1 - squared_error / total};
  };
  const auto predict = [&](const at::Tensor& points,
                           const Conditions& conditions) -> absl::StatusOr<Prediction> {
    ASSIGN_OR_RETURN(const Flowed flowed, RunFlows(mapper.weights, whitened.Jittered(points, first),
                                                   conditions.seen, context));
    ASSIGN_OR_RETURN(const at::Tensor central, CentralLatents(mapper, conditions, context));
    return summarise(GaussianLikelihood(points, checkpoint).add(flowed.gain.sum(0)),
                     SquaredError(latents, central));
  };

  Assessment assessment{.unconditional = summarise(unconditional, total),
                        .groups = groups.back() - groups.front() + 1};
  const at::Tensor points = whitened.points.narrow(1, first, faces);
  const at::Tensor residual_squares = ColumnSquares(points.transpose(0, 1))
                                          .mul(mapper.gaussians.deviation.to(at::kDouble).square());
  assessment.ridge =
      summarise(GaussianLikelihood(points, checkpoint), residual_squares.sum().item<double>());
  const Conditions own = whitened.conditions.Faces(first, faces);
  ASSIGN_OR_RETURN(assessment.mapper, predict(points, own));
  // Halfway round is another identity, unless one has most of the faces.
  const Conditions others{own.scores.roll(faces / 2, 0), own.seen.roll(faces / 2, 0)};
  ASSIGN_OR_RETURN(const at::Tensor other_points, mapper.Whiten(latents, others, context));
  ASSIGN_OR_RETURN(assessment.mismatched, predict(other_points, others));
  ASSIGN_OR_RETURN(assessment.p, TestFeatures(pairs, whitened, checkpoint, context));
  return assessment;
}

}  // namespace likeness::faces
