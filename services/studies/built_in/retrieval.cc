#include "services/studies/built_in/retrieval.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "common/compute/random.h"

namespace likeness::studies {
namespace {

struct Tally {
  int64_t first, short_list, sum;
  double median;
};

std::vector<int> RanksOf(std::span<const int> all_ranks, std::span<const int> own) {
  std::vector<int> ranks(own.size());
  for (size_t i = 0; i < own.size(); ++i) ranks[i] = all_ranks[i * own.size() + own[i]];
  return ranks;
}

Tally TallyOf(std::vector<int> ranks) {
  const auto upper = ranks.begin() + std::ssize(ranks) / 2;
  std::ranges::nth_element(ranks, upper);
  const int lower = ranks.size() % 2 == 1 ? *upper : *std::max_element(ranks.begin(), upper);
  return {std::ranges::count(ranks, 1),
          std::ranges::count_if(ranks, [](int rank) { return rank <= kShortList; }),
          std::accumulate(ranks.begin(), ranks.end(), int64_t{0}), (lower + *upper) / 2.0};
}

}  // namespace

absl::StatusOr<Retrieval> ScoreRetrieval(std::span<const double> distances,
                                         std::span<const int> own, int permutations, int64_t seed,
                                         Context& context) {
  const int64_t n = std::ssize(own);
  RETURN_IF_ERROR(context.RequireMemory(1.0 * n * n * (sizeof(int) + sizeof(double)), "The ranks"));
  std::vector<int> all_ranks(n * n);
  RETURN_IF_ERROR(context.ParallelFor(n, [&](int64_t probe, int) {
    const std::span row = distances.subspan(probe * n, n);
    std::vector<double> sorted(row.begin(), row.end());
    std::ranges::sort(sorted);
    for (int64_t j = 0; j < n; ++j) {
      all_ranks[probe * n + j] = std::ranges::upper_bound(sorted, row[j]) - sorted.begin();
    }
    return absl::OkStatus();
  }));
  std::vector<int> ranks = RanksOf(all_ranks, own);
  const Tally seen = TallyOf(ranks);

  // The labels as they are count among the permutations.
  std::atomic<int> first = 1, short_list = 1, median = 1, sum = 1;
  context.BeginStage("Permuting labels", permutations);
  RETURN_IF_ERROR(context.ParallelFor(permutations, [&](int64_t index, int) {
    std::vector<int> permuted(own.begin(), own.end());
    RandomStream(seed, RandomPurpose::kLabelPermutation, index).Shuffle(std::span(permuted));
    const Tally tally = TallyOf(RanksOf(all_ranks, permuted));
    first += tally.first >= seen.first;
    short_list += tally.short_list >= seen.short_list;
    median += tally.median <= seen.median;
    sum += tally.sum <= seen.sum;
    context.Advance();
    return absl::OkStatus();
  }));
  const double count = n, tries = permutations + 1;
  return Retrieval{.ranks = std::move(ranks),
                   .first = {seen.first / count, 1 / count, first / tries},
                   .short_list = {seen.short_list / count, std::min(1.0, kShortList / count),
                                  short_list / tries},
                   .median_rank = {seen.median, (count + 1) / 2, median / tries},
                   .pairwise = {(count - seen.sum / count) / (count - 1), 0.5, sum / tries}};
}

}  // namespace likeness::studies
