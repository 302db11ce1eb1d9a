#include "services/faces/mapper/correspondence.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "common/compute/random.h"
#include "services/faces/mapper/algebra.h"

namespace likeness::faces {
namespace {

constexpr int kPermutations = 9999;
constexpr int kMostEnumerated = 7;  // 7! is 5,040.
constexpr double kTie = 1e-6;

// [group, value]. With rows of one length, a group's size hardly shows, so groups are exchangeable.
at::Tensor UnitAverages(const at::Tensor& values, const at::Tensor& group_of_face) {
  const at::Tensor sizes = group_of_face.bincount().unsqueeze(1);
  const at::Tensor averages = values.new_zeros({sizes.size(0), values.size(1)}, at::kDouble)
                                  .index_add_(0, group_of_face, values.to(at::kDouble))
                                  .div_(sizes);
  averages.sub_(averages.mean(0));
  return averages.div_(averages.norm(2, {1}, /*keepdim=*/true).clamp_min(1e-300)).to(at::kFloat);
}

}  // namespace

absl::StatusOr<double> CorrespondenceP(std::span<const at::Tensor> predictions,
                                       const at::Tensor& latents, std::span<const int> groups,
                                       int64_t seed, Context& context) {
  const at::Tensor group_of_face =
      at::tensor(at::ArrayRef<int>(groups.data(), groups.size())).to(at::kLong).sub(groups.front());
  const at::Tensor truth = UnitAverages(latents, group_of_face);
  const at::Tensor predicted = truth.new_zeros(truth.sizes());
  for (const at::Tensor& each : predictions) predicted.add_(UnitAverages(each, group_of_face));
  ASSIGN_OR_RETURN(const at::Tensor cosines, SharedProduct(predicted, truth.t(), context));

  std::vector<int> partners(truth.size(0));
  std::iota(partners.begin(), partners.end(), 0);
  const auto statistic = [&, cosine = cosines.accessor<float, 2>()] {
    double sum = 0;
    for (int group = 0; group < std::ssize(partners); ++group)
      sum += cosine[group][partners[group]];
    return sum;
  };
  const double observed = statistic();
  RandomStream random(seed, RandomPurpose::kFlowHoldOut, 1);
  int tried = 1, below = 0;
  const auto next_pairing = [&] {
    if (partners.size() <= kMostEnumerated) return std::ranges::next_permutation(partners).found;
    random.Shuffle(std::span(partners));
    return tried <= kPermutations;
  };
  for (; next_pairing(); ++tried) below += statistic() < observed - kTie;
  return 1.0 * (tried - below) / tried;
}

}  // namespace likeness::faces
