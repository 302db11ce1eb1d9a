#include "services/faces/mapper/correspondence.h"

#include <ATen/ops/arange.h>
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

// [group, face]: the first faces of each group, as many as the smallest has. An average of more
// faces is less noisy, in its prediction too, so groups of unequal size are not exchangeable.
at::Tensor EquallyManyFaces(std::span<const int> groups) {
  const at::Tensor sizes =
      at::tensor(at::ArrayRef<int>(groups.data(), groups.size())).sub(groups.front()).bincount();
  return sizes.cumsum(0).sub(sizes).unsqueeze(1).add(at::arange(sizes.min().item<int64_t>()));
}

// [group, value], with rows of length 1.
at::Tensor UnitAverages(const at::Tensor& values, const at::Tensor& faces) {
  const at::Tensor averages = values.new_zeros({faces.size(0), values.size(1)}, at::kDouble);
  for (const at::Tensor& one_of_each : faces.unbind(1)) {
    averages.add_(values.index_select(0, one_of_each));
  }
  averages.sub_(averages.mean(0));
  return averages.div_(averages.norm(2, {1}, /*keepdim=*/true).clamp_min(1e-300)).to(at::kFloat);
}

}  // namespace

absl::StatusOr<double> CorrespondenceP(std::span<const at::Tensor> predictions,
                                       const at::Tensor& latents, std::span<const int> groups,
                                       int64_t seed, Context& context) {
  const at::Tensor faces = EquallyManyFaces(groups);
  const at::Tensor truth = UnitAverages(latents, faces);
  const at::Tensor predicted = truth.new_zeros(truth.sizes());
  for (const at::Tensor& each : predictions) predicted.add_(UnitAverages(each, faces));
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
