// How well each of n probes finds its own original among n originals.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"

namespace likeness::studies {

inline constexpr int kShortList = 5;

// An original's rank is the number of originals that are at least as near the probe, itself
// included, so a tie is never a hit.
struct Retrieval {
  struct Score {
    double value, chance;
    double p;  // One-tailed, against originals whose labels are permuted.
  };
  std::vector<int> ranks;
  Score first;       // The share with rank 1.
  Score short_list;  // The share with a rank up to kShortList.
  Score median_rank;
  Score pairwise;  // The share of the other originals that are farther than a probe's own.
};

// `distances` is [probe, original], with no NaN, and `own` has each probe's original.
absl::StatusOr<Retrieval> ScoreRetrieval(std::span<const double> distances,
                                         std::span<const int> own, int permutations, int64_t seed,
                                         Context& context);

}  // namespace likeness::studies
